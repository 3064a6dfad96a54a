"""A stage's answer to a task, and the answer of a majority."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from spanscore.evals.packs.task import FAIL, PASS, Answer, Task, TaskType


def answer_of(
    task: Task,
    outcome: str,
    score: float | None,
    label: str | None,
    reason: str | None,
    details: Mapping[str, Any] | None,
) -> Answer | None:
    """None if it gave none. Raises ValueError if the task does not take the one that it gave."""
    if outcome not in ("passed", "failed"):
        return None
    details = details or {}
    given: object
    if isinstance(answers := details.get("answers"), dict):
        given = answers.get(task.name)
    elif task.type == "pass_fail":
        given = PASS if outcome == "passed" else FAIL
    elif task.type == "number":
        given = details.get("score", score)  # a judge's, on its own scale
    else:
        given = reason if task.type == "text" else label
    return None if given is None else task.read(given)


def majority(type_: TaskType, answers: Sequence[Any]) -> Any:
    """The commonest label, each label that most chose, or the mean. None for a tie, or for text."""
    if type_ == "number":
        return fmean(answers)
    if type_ == "labels":
        chosen = Counter(label for answer in answers for label in answer)
        return [label for label, count in chosen.items() if 2 * count > len(answers)]
    if type_ == "text":
        return None
    (first, most), *others = Counter(answers).most_common(2)
    return None if others and others[0][1] == most else first
