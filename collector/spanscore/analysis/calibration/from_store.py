"""Ratings from a store: its labels, and the scores of some runs on the same items."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from spanscore.analysis.calibration.ratings import (
    FEW_LABELS,
    Answers,
    Judge,
    Ratings,
    Shown,
    comparable,
)
from spanscore.analysis.calibration.settings import Settings
from spanscore.analysis.reports.blocks import Link
from spanscore.errors import SpanscoreError
from spanscore.evals.item import loosely
from spanscore.evals.labels.answers import answer_of
from spanscore.evals.labels.records import FAIR, SOURCES, tasks_of
from spanscore.evals.packs.task import Task
from spanscore.evals.wording import counted, listed, suggestion
from spanscore.llm.calls import MOCK
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

_OF_RUNS = f"run_id IN {among('runs')}"
_LABELS = f"""
    SELECT subject, rater, source, value::TEXT AS value, chosen_by FROM labels
    WHERE task = $task AND subject IN (SELECT subject FROM items WHERE {_OF_RUNS})
    ORDER BY labelled_at"""
# Of a stage's rows for one item, the one that decides its outcome.
_SCORES = f"""
    SELECT subject, stage, outcome, score, label, reason, details::TEXT AS details
    FROM scores JOIN items USING (run_id, item_id, repeat)
    WHERE run_id = $run AND stage IN {among("stages")} AND outcome <> 'skipped'
        AND subject IN (SELECT subject FROM labels WHERE task = $task)
    QUALIFY row_number() OVER (PARTITION BY subject, stage
        ORDER BY repeat, list_position(['failed', 'error'], outcome) NULLS LAST) = 1"""
_COSTS = f"""
    SELECT stage, if(count(cost_usd) = count(*), sum(cost_usd), NULL)
        / count(DISTINCT (item_id, repeat))
    FROM eval_calls WHERE run_id = $run AND NOT cached AND reply IS NOT NULL AND model <> '{MOCK}'
    GROUP BY stage"""


class Labelled(NamedTuple):
    run_id: str
    pack: str
    task: str
    items: int


def labelled_runs(store: Store) -> list[Labelled]:
    """Each run and task that has labels on its items. The newest run comes first."""
    query = """
        SELECT r.run_id, any_value(pack) AS pack, task, count(DISTINCT subject) AS items
        FROM (SELECT subject, task FROM labels WHERE source <> 'feedback')
        JOIN items USING (subject) JOIN runs r USING (run_id)
        WHERE rerun_of IS NULL AND list_contains(tasks ->> '$[*].name', task)
        GROUP BY r.run_id, task
        ORDER BY any_value(started_at) DESC,
            any_value(list_position(tasks ->> '$[*].name', task))"""
    return [Labelled(**row) for row in store.query(query).to_pylist()]


def chosen(labelled: Sequence[Labelled], run_id: str | None, task: str | None) -> Labelled:
    """The first that fits. Raises SpanscoreError."""
    of_run = [one for one in labelled if run_id in (None, one.run_id)]
    if not of_run:
        raise SpanscoreError(
            f"No item of {f'the run {run_id}' if run_id else 'any run'} has a label yet. Label "
            "some under Review in the browser, or bring some in with: spanscore labels import"
        )
    if not (found := [one for one in of_run if not task or loosely(task) == loosely(one.task)]):
        hint = suggestion(task or "", [one.task for one in of_run])
        raise SpanscoreError(f"No label is for the task {task!r}{hint}")
    return found[0]


def stored_ratings(store: Store, run_ids: Sequence[str], name: str, settings: Settings) -> Ratings:
    tasks = {run_id: _task(store, run_id, name) for run_id in run_ids}
    task = tasks[run_ids[0]]
    labels = store.query(_LABELS, {"runs": as_list(run_ids), "task": name}).to_pylist()
    notes: list[str] = []
    by_source = _by_source(task, _wanted(labels, settings, notes), notes)
    # Where there are other raters, a model's labels are one more judge to measure.
    models = by_source.pop("model", {}) if len(by_source) > 1 else {}
    judges: dict[str, Judge] = {}
    for run_id, own in tasks.items():
        suffix = f" in {run_id}" if len(tasks) > 1 else ""
        judges |= {stage + suffix: one for stage, one in _judges(store, run_id, own).items()}
    judges |= {f"{rater} (labels)": Judge(answers) for rater, answers in models.items()}
    raters: dict[str, Answers] = {}
    for some in by_source.values():
        for rater, answers in some.items():
            raters.setdefault(rater, {}).update(answers)
    kinds = " and ".join(word for source, word in SOURCES.items() if source in by_source)
    ratings = Ratings(
        name,
        task.type,
        task.choices,
        raters,
        judges,
        source=", ".join(run_ids),
        raters_are="people" if kinds in ("", "human") else f"{kinds} raters",
        notes=notes,
        show=partial(_shown, store, run_ids),
    )
    if few := ratings.passers_by():
        notes.append(f"Left out until they have labelled {FEW_LABELS} items: {listed(few)}.")
        ratings.raters = {name: own for name, own in raters.items() if name not in few}
    return ratings


def _task(store: Store, run_id: str, name: str) -> Task:
    if not (task := next((one for one in tasks_of(store, run_id) if one.name == name), None)):
        raise SpanscoreError(f"The pack of the run {run_id} has no task {name!r}.")
    return task


def _wanted(labels: list[dict[str, Any]], settings: Settings, notes: list[str]) -> list[Any]:
    kept = [label for label in labels if label["source"] != "feedback"]
    if feedback := len(labels) - len(kept):
        notes.append(f"Left out as users' feedback: {counted(feedback, 'label')}.")
    if settings.labels == "random":
        fair = [label for label in kept if label["chosen_by"] == "random"]
        if others := len(kept) - len(fair):
            notes.append(f"Left out as not sampled at random: {counted(others, 'label')}.")
        return fair
    ways = Counter(label["chosen_by"] for label in kept)
    if picked := sum(count for way, count in ways.items() if way not in FAIR):
        notes.append(
            f"Not sampled at random: {counted(picked, 'label')}. If those items are the hard ones, "
            "judges look worse here than they are."
        )
    if ways["stratified"]:
        notes.append("Some labels were sampled in strata, so rare kinds of item weigh more here.")
    return kept


def _by_source(task: Task, labels: list[Any], notes: list[str]) -> dict[str, dict[str, Answers]]:
    found: dict[str, dict[str, Answers]] = {}
    unfit = 0
    for label in labels:
        try:
            answer = comparable(task.read(json.loads(label["value"])))
        except ValueError:
            unfit += 1
            continue
        raters = found.setdefault(label["source"], {})
        raters.setdefault(label["rater"], {})[label["subject"]] = answer
    if unfit:
        notes.append(f"Left out, as the task has changed: {counted(unfit, 'label')}.")
    return found


def _judges(store: Store, run_id: str, task: Task) -> dict[str, Judge]:
    asked = {"run": run_id, "task": task.name, "stages": as_list(task.stages)}
    costs = dict(map(tuple, results.rows(store.query(_COSTS, asked))))
    judges = {stage: Judge(usd_per_item=costs.get(stage)) for stage in task.stages}
    scores = results.rows(store.query(_SCORES, asked, timeout=600))
    for subject, stage, outcome, score, label, reason, details in scores:
        judge = judges[stage]
        try:
            answer = answer_of(task, outcome, score, label, reason, json.loads(details or "{}"))
        except ValueError:
            answer = None
        if answer is None:
            judge.unusable.add(subject)
        else:
            judge.answers[subject], judge.reasons[subject] = comparable(answer), reason
    return judges


def _shown(store: Store, run_ids: Sequence[str], subjects: Collection[str]) -> Mapping[str, Shown]:
    query = f"""
        SELECT DISTINCT ON (subject) subject, run_id, item_id, trace_id,
            left(input, 2000) AS input, left(output, 2000) AS output
        FROM items WHERE {_OF_RUNS} AND subject IN {among("subjects")}"""
    table = store.query(query, {"runs": as_list(run_ids), "subjects": as_list(subjects)})
    return {
        subject: Shown(id_, said, answer, Link("trace", trace) if trace else Link("run", run, id_))
        for subject, run, id_, trace, said, answer in results.rows(table)
    }
