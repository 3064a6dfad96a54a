"""Stages' pass rates, corrected by the labels that are a fair sample of what they scored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from statistics import fmean
from typing import Any

from spanscore.evals.labels.records import FAIR, SOURCES, tasks_of
from spanscore.evals.outcomes import read_manifest
from spanscore.evals.totals import OVERALL_SQL
from spanscore.stats.correction import Labelled, corrected_rate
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
_SAMPLE = ("queue", "run_id", "condition")
_FRAME = """
    SELECT subject FROM main.items WHERE run_id IN (
        SELECT r.run_id FROM runs r, runs s WHERE s.run_id = $sampled
        AND (r.run_id = s.run_id OR r.live AND s.live AND r.pack = s.pack))"""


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
        SELECT s.*, if(r.live, t.start_time, NULL) AS start_time FROM scores s
        JOIN runs r USING (run_id) LEFT JOIN traces t USING (trace_id) WHERE run_id = $run"""
    hidden = ("pack", "stage", "until")
    return {
        one.stage: {name: value for name, value in asdict(one).items() if name not in hidden}
        for one in corrections(store, scores, {"run": run_id})
    }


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
    stages = store.query(query, parameters).to_pylist()
    run_ids = {run_id for stage in stages for run_id in stage["runs"]}
    manifests = {run_id: read_manifest(store, run_id) for run_id in run_ids}
    tasks = {run_id: tasks_of(store, run_id) for run_id in {one["runs"][0] for one in stages}}
    for pack, stage, runs in map(dict.values, stages):
        scoring = {id_: found.scoring_of(stage) for id_ in runs if (found := manifests[id_])}
        alike = [id_ for id_ in runs if scoring.get(id_) == scoring.get(runs[0])]
        own = (task for task in tasks[runs[0]] if stage in task.stages and task.gives_a_verdict)
        if task := next(own, None):
            yield {"pack": pack, "stage": stage, "task": task.name, "runs": as_list(alike)}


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
                    AND coalesce(s.start_time <= (SELECT max(until) FROM fair), true)
                GROUP BY subject),
            judged AS (FROM scored WHERE outcome IN ('passed', 'failed'))"""

    def correction(self) -> Correction | None:
        labels = self._ask(
            "SELECT fair.*, outcome FROM fair LEFT JOIN scored USING (subject) ORDER BY labelled_at"
        )
        [counts] = self._ask("SELECT count(*) AS n, count_if(outcome = 'passed') AS k FROM judged")
        samples = defaultdict(list)
        for label in labels:
            samples[tuple(label[key] for key in _SAMPLE)].append(label)
        used = [
            label
            for sample in samples.values()
            if any(label["outcome"] for label in sample)
            and self._stands_for_all(sample, counts["n"])
            for label in _weighted(sample)
            if label["outcome"] in ("passed", "failed")
        ]
        if not used:
            return None
        passed, items, by_item = int(counts["k"]), counts["n"], _by_item(used)
        if len(by_item) > items or not (found := corrected_rate(passed, items, by_item)):
            return None
        kinds = [kind for name, kind in SOURCES.items() if any(o["source"] == name for o in used)]
        return Correction(
            **{name: self._parameters[name] for name in ("pack", "stage", "task")},
            items=items,
            judge_rate=passed / items,
            **found._asdict(),
            labelled_by=" and ".join(kinds),
            until=max(label["until"] for label in labels),
        )

    def _stands_for_all(self, sample: list[Record], judged: int) -> bool:
        """Whether every judged item could have been drawn for it, and each stratum has a label."""
        sizes = {label["stratum"]: label["stratum_size"] for label in sample}
        if None not in sizes.values() and sum(sizes.values()) < _LEAST_IN_STRATA * judged:
            return False
        run_id, condition = sample[0]["run_id"], sample[0]["condition"]
        if run_id is None:  # from elsewhere. If some rows have changed since, the rest are biased.
            return all(label["outcome"] or label["trace_id"] for label in sample)
        narrowed = f"AND trace_id IN (SELECT trace_id FROM traces WHERE ({condition}\n))"
        frame = f"{_FRAME} {narrowed if condition else ''}"
        outside = f"FROM judged WHERE subject NOT IN ({frame}) OR start_time > $drawn LIMIT 1"
        return not self._ask(outside, sampled=run_id, drawn=max(one["until"] for one in sample))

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
