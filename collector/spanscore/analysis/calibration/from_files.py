"""Ratings from files of labels alone."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from spanscore.analysis.calibration.guessing import is_missing, is_verdict, type_of
from spanscore.analysis.calibration.ratings import Answers, Judge, Ratings
from spanscore.errors import DataError
from spanscore.evals.item import loosely
from spanscore.evals.labels.files import FileLabel, read_labels, spelling
from spanscore.evals.packs.task import FAIL, PASS, Task, TaskType, several
from spanscore.evals.wording import counted, listed, suggestion

_NUMBER, _VERDICT = (Task(name="the task", type=type_) for type_ in ("number", "pass_fail"))


def ratings_in(
    humans: Sequence[Path], judges: Sequence[Path], task: str | None, type_: TaskType | None
) -> Ratings:
    notes: list[str] = []
    theirs, judged = _read(humans, notes), _read(judges, notes)
    task = _chosen_task(theirs, task, notes)
    theirs, judged = _of_task(theirs, task, humans), _of_task(judged, task, judges)
    if not type_:
        type_ = type_of((one.label for one in theirs), (one.label for one in judged))
        notes += _all_but_verdicts(theirs) if type_ == "label" else []
    if type_ in ("number", "pass_fail"):
        theirs = _without_missing(theirs, notes)
    names: dict[str, str] = {}  # each label, as it was first typed
    read = cache(partial(_answer, type_, names))
    raters: dict[str, Answers] = {}
    for one in theirs:
        try:
            raters.setdefault(one.rater, {})[one.item_id] = read(one.label)
        except ValueError as error:
            raise DataError(f"{one.place}: {error}; mend it, or choose with --type") from None
    choices = [PASS, FAIL] if type_ == "pass_fail" else sorted(names.values())
    if type_ == "pass_fail":  # whatever else a judge says is wrong, as with any other labels
        read = cache(lambda one: _answer(type_ if is_verdict(one) else "label", names, one))
    found = _judges(judged, read, notes)
    if strange := [name for name in names.values() if name not in choices]:
        notes.append(f"Only judges give these labels, so they count as wrong: {listed(strange)}.")
    _insist_on_shared_items(theirs, judged)
    source = " and ".join(listed([path.name for path in side]) for side in (humans, judges))
    ratings = Ratings(task, type_, choices, raters, found, source, notes=notes)
    if few := ratings.passers_by():
        notes.append(
            f"These gave few labels, and yet weigh as much as the others: {listed(few)}. "
            "--against majority weighs items alike."
        )
    return ratings


def _read(paths: Sequence[Path], notes: list[str]) -> list[FileLabel]:
    labels: dict[tuple[str, str, str], FileLabel] = {}
    raters: dict[str, str] = {}
    for path in paths:
        file = read_labels(path)
        notes += file.notes
        for one in file.labels:
            one = one._replace(rater=raters.setdefault(one.rater.casefold(), one.rater))
            first = labels.setdefault((one.item_id, one.rater, loosely(one.task or "")), one)
            if first is not one and spelling(first.label) != spelling(one.label):
                raise DataError(f"{one.place} and {first.place} label one item in two ways.")
    return list(labels.values())


def _chosen_task(labels: list[FileLabel], wanted: str | None, notes: list[str]) -> str | None:
    tasks = {loosely(one.task): one.task for one in labels if one.task}
    if wanted and tasks and loosely(wanted) not in tasks:
        raise DataError(f"There is no task {wanted!r}{suggestion(wanted, tasks.values())}")
    names = list(tasks.values())
    if names[1:] and not wanted:
        notes.append(f"Choose another task with --task: {listed(names[1:])}.")
    return wanted or next(iter(names), None)


def _of_task(labels: list[FileLabel], task: str | None, paths: Sequence[Path]) -> list[FileLabel]:
    if task is None and len(tasks := {one.task for one in labels if one.task}) > 1:
        raise DataError(f"{paths[0]} has the tasks {listed(sorted(tasks))}. Choose with --task.")
    own = [o for o in labels if not (o.task and task) or loosely(o.task) == loosely(task)]
    if not own:
        raise DataError(f"{paths[0]}: has no label{f' for the task {task!r}' if task else ''}.")
    return own


def _all_but_verdicts(labels: list[FileLabel]) -> list[str]:
    others = [one for one in labels if not is_verdict(one.label)]
    if not others or 4 * len(others) > len(labels):
        return []
    first = others[0]
    return [
        f"{first.place}: {first.label[:60]!r} is no pass or fail, so each spelling counts as a "
        "label of its own. If it is a slip, mend it or leave it blank."
    ]


def _without_missing(labels: list[FileLabel], notes: list[str]) -> list[FileLabel]:
    kept = [one for one in labels if not is_missing(one.label)]
    if not kept or len(kept) == len(labels):
        return labels
    first = next(one for one in labels if is_missing(one.label))
    missing = counted(len(labels) - len(kept), "label")
    notes.append(f"Left out as missing: {missing}, such as {first.label!r} at {first.place}.")
    return kept


def _answer(type_: TaskType, names: dict[str, str], label: str) -> Any:
    def name(typed: str) -> str:
        return names.setdefault(spelling(typed), typed.strip())

    match type_:
        case "pass_fail":
            return _VERDICT.read(label)
        case "number":
            return _NUMBER.read(label)
        case "labels":
            return frozenset(name(str(one)) for one in several(label))
    return name(label) if type_ == "label" else label


def _judges(
    labels: list[FileLabel], read: Callable[[str], Any], notes: list[str]
) -> dict[str, Judge]:
    judges: dict[str, Judge] = {}
    amiss = []
    for one in labels:
        judge = judges.setdefault(one.rater, Judge())
        try:
            judge.answers[one.item_id] = read(one.label)
        except ValueError as error:
            judge.unusable.add(one.item_id)
            amiss.append(f"{one.place}: {error}")
    if amiss:
        notes.append(f"Left out: {counted(len(amiss), 'label')} of judges, such as {amiss[0]}.")
    return judges


def _insist_on_shared_items(theirs: list[FileLabel], judged: list[FileLabel]) -> None:
    if {one.item_id for one in theirs}.isdisjoint(one.item_id for one in judged):
        one, other = theirs[0], judged[0]
        raise DataError(
            f"People and judges label no item in common. {one.place} has the item "
            f"{one.item_id[:80]!r}, and {other.place} has {other.item_id[:80]!r}; use the same ids."
        )
