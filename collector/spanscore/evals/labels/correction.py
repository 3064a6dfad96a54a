"""Stages' pass rates, corrected by the labels that are a fair sample of what they scored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from statistics import fmean
from typing import Any, NamedTuple

from spanscore.errors import SqlError
from spanscore.evals.labels.records import FAIR, SOURCES, WHOLE_RUN, meeting, tasks_of
from spanscore.evals.outcomes import read_manifest
from spanscore.evals.totals import OVERALL_SQL
from spanscore.stats.correction import Labelled, corrected_rate
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

Record = dict[str, Any]

_FAIR = f"""
    FROM (SELECT *, coalesce(drawn_until, labelled_at) AS until FROM main.labels)
    WHERE chosen_by IN {FAIR} AND source <> 'feedback' AND passed IS NOT NULL"""
# A judge that answers several tasks has a verdict on each.
_OUTCOME = """CASE details -> 'verdicts' ->> $pointer
    WHEN 'true' THEN 'passed' WHEN 'false' THEN 'failed' ELSE outcome END"""
# Traces that were still on their way when a sample was drawn are in none of its strata.
_LEAST_IN_STRATA = 0.95
# What a sample could be drawn from: its run's items, or its pack's live traffic until then.
_FRAME = f"""
    SELECT subject FROM main.items JOIN (
        SELECT r.run_id, r.live FROM runs r, runs s WHERE s.run_id = $sampled
        AND (r.run_id = s.run_id OR r.live AND s.live AND r.pack = s.pack)) USING (run_id)
    WHERE (NOT live OR {meeting("start_time <= $drawn")})"""


@dataclass(frozen=True)
class Correction:
    """Both rates are of the items that the stage passed or failed, each counted once."""

    pack: str
    stage: str
    task: str
    items: int
    judge_rate: float
    rate: float
    ci95: tuple[float, float]
    labels: int  # how many items are labelled
    labelled_by: str  # such as "human", or "human and scripted"
    more_to_halve: int | None
    until: datetime  # later traffic could not be sampled, so it is left out


def of_run(store: Store, run_id: str) -> dict[str, Record]:
    """As `run --json` has them."""
    scores = """
        SELECT s.*, if(r.live, coalesce(t.start_time, whole.start_time), NULL) AS start_time
        FROM scores s JOIN runs r USING (run_id) LEFT JOIN traces t USING (trace_id)
        LEFT JOIN sessions whole ON whole.session_id = s.session_id WHERE run_id = $run"""
    hidden = ("pack", "stage", "until")
    return {
        one.stage: {name: value for name, value in asdict(one).items() if name not in hidden}
        for one in corrections(store, scores, {"run": run_id})
    }


def uncorrected(store: Store, run_id: str, corrected: dict[str, Record]) -> list[str]:
    """A warning for each task that has labels which a reader would expect to count, and do not."""
    query = """
        SELECT DISTINCT task FROM main.labels WHERE source <> 'feedback' AND passed IS NOT NULL
        AND run_id IN (SELECT r.run_id FROM runs r JOIN runs s USING (pack, live)
            WHERE s.run_id = $run)"""
    labelled = set(store.query(query, {"run": run_id})[0].to_pylist())
    idle = labelled - {one["task"] for one in corrected.values()}
    return [
        f"There are labels for {task.name}, but they do not correct this run's pass rate: they "
        "are too few, or no random sample of its answers. Label one under Review."
        for task in (tasks_of(store, run_id) if idle else ())
        if task.name in idle and task.stages
    ]


def corrections(store: Store, scores: str, parameters: Record) -> list[Correction]:
    """`scores` is a query for rows of that view, with the `start_time` of any live traffic."""
    labelled = store.query(f"SELECT DISTINCT task {_FAIR}")[0].to_pylist()
    found = (
        _Stage(store, scores, parameters | stage).correction()
        for stage in (_stages(store, scores, parameters) if labelled else ())
        if stage["task"] in labelled
    )
    return [one for one in found if one]


def _stages(store: Store, scores: str, parameters: Record) -> Iterator[Record]:
    """Each with its task, and the runs that scored it as the newest one did."""
    query = f"""
        SELECT pack, stage, list(run_id ORDER BY last DESC) AS runs FROM (
            SELECT pack, stage, run_id, max(scored_at) AS last FROM ({scores}) GROUP BY ALL)
        GROUP BY ALL ORDER BY pack, stage"""
    stages = results.rows(store.query(query, parameters))
    run_ids = {run_id for _, _, runs in stages for run_id in runs}
    manifests = {run_id: read_manifest(store, run_id) for run_id in run_ids}
    tasks = {run_id: tasks_of(store, run_id) for run_id in {runs[0] for _, _, runs in stages}}
    for pack, stage, runs in stages:
        scoring = {id_: found.scoring_of(stage) for id_ in runs if (found := manifests[id_])}
        alike = [id_ for id_ in runs if scoring.get(id_) == scoring.get(runs[0])]
        own = (task for task in tasks[runs[0]] if stage in task.stages and task.gives_a_verdict)
        if task := next(own, None):
            yield {"pack": pack, "stage": stage, "task": task.name, "runs": as_list(alike)}


class _Sample(NamedTuple):
    labels: list[Record]  # each with its weight
    judged: int  # how many items it stands for
    passed: int
    until: datetime


class _Stage:
    def __init__(self, store: Store, scores: str, parameters: Record) -> None:
        pointer = "/" + parameters["task"].replace("~", "~0").replace("/", "~1")
        self._store, self._parameters = store, parameters | {"pointer": pointer}
        self._with = f"""
            WITH fair AS (SELECT * {_FAIR} AND task = $task),
            scored AS (
                SELECT subject, {OVERALL_SQL} AS outcome, max(s.start_time) AS start_time
                FROM (SELECT * REPLACE ({_OUTCOME} AS outcome) FROM ({scores})) s
                JOIN main.items USING (run_id, item_id, repeat)
                WHERE pack = $pack AND stage = $stage AND run_id IN {among("runs")}
                GROUP BY subject)"""

    def correction(self) -> Correction | None:
        samples = defaultdict(list)
        for label in self._ask(
            "SELECT fair.*, outcome FROM fair LEFT JOIN scored USING (subject) ORDER BY labelled_at"
        ):
            # Imports have no queue, and are one sample if they were drawn from as many items.
            drawn_in = label["queue"] or (label["stratum"] == WHOLE_RUN and label["stratum_size"])
            is_models = label["source"] == "model"
            samples[drawn_in, label["run_id"], label["condition"], is_models].append(label)
        fair = list(filter(None, map(self._sample, samples.values())))
        # A model is one more judge, so its labels count only where there are no others.
        fair = [one for one in fair if one.labels[0]["source"] != "model"] or fair
        if not fair:
            return None
        _, items, passed, until = max(fair, key=lambda one: (one.judged, one.until))
        used = [label for one in fair if one.judged == items for label in one.labels]
        if not (found := corrected_rate(passed, items, _by_item(used))):
            return None
        kinds = [kind for name, kind in SOURCES.items() if any(o["source"] == name for o in used)]
        return Correction(
            **{name: self._parameters[name] for name in ("pack", "stage", "task")},
            items=items,
            judge_rate=passed / items,
            **found._asdict(),
            labelled_by=" and ".join(kinds),
            until=until,
        )

    def _sample(self, labels: list[Record]) -> _Sample | None:
        """None unless all that was judged before it could have been drawn for it."""
        until, first = max(label["until"] for label in labels), labels[0]
        usable = [label for label in _weighted(labels) if label["outcome"] in ("passed", "failed")]
        if not usable:
            return None
        query = f"""
            SELECT count(*) AS judged, count_if(outcome = 'passed') AS passed,
                count_if(subject NOT IN ({_FRAME} AND {meeting(first["condition"])})) AS outside,
                EXISTS (FROM runs WHERE run_id = $sampled) AS has_its_run,
                list(subject) FILTER (subject IN {among("labelled")}) AS labelled
            FROM scored WHERE outcome IN ('passed', 'failed')
                AND coalesce(start_time <= $drawn, true)"""
        subjects = as_list({label["subject"] for label in usable})
        try:
            [found] = self._ask(query, sampled=first["run_id"], drawn=until, labelled=subjects)
        except SqlError:
            if first["condition"]:  # it may fail on traces that came later
                return None
            raise
        sizes = {label["stratum"]: label["stratum_size"] for label in labels}
        if None not in sizes.values() and sum(sizes.values()) < _LEAST_IN_STRATA * found["judged"]:
            return None
        # With its run gone, a sample is of these items only if each one that it drew is here.
        if found["outside"] if found["has_its_run"] else not all(o["outcome"] for o in labels):
            return None
        in_time = set(found["labelled"] or ())
        usable = [label for label in usable if label["subject"] in in_time]
        return _Sample(usable, found["judged"], int(found["passed"]), until) if usable else None

    def _ask(self, query: str, **more: object) -> list[Record]:
        return list(self._store.query(f"{self._with} {query}", self._parameters | more).to_pylist())


def _weighted(sample: list[Record]) -> list[Record]:
    """An item stands for its share of its stratum. A sample's weights have a mean of 1."""
    strata = {label["subject"]: label["stratum"] for label in sample}
    sizes = {label["stratum"]: label["stratum_size"] or 1 for label in sample}
    drawn = Counter(strata.values())
    scale = len(strata) / sum(sizes[stratum] for stratum in drawn)
    weights = {subject: scale * sizes[name] / drawn[name] for subject, name in strata.items()}
    return [label | {"weight": weights[label["subject"]]} for label in sample]


def _by_item(labels: list[Record]) -> list[Labelled]:
    """The majority of the raters, each by their last answer. A tie is half a pass."""
    votes: defaultdict[str, dict[str, Record]] = defaultdict(dict)
    for label in sorted(labels, key=lambda label: label["labelled_at"]):
        votes[label["subject"]][label["rater"]] = label

    def one(given: list[Record]) -> Labelled:
        share = fmean(label["passed"] for label in given)
        truth = share if share == 0.5 else round(share)
        return Labelled(given[0]["outcome"] == "passed", truth, fmean(o["weight"] for o in given))

    return [one(list(by_rater.values())) for by_rater in votes.values()]
