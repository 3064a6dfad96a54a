"""A stage's answer to a task, read from its score."""

from collections.abc import Mapping
from typing import Any

from spanscore.evals.packs.task import FAIL, PASS, Answer, Task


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
    given: object
    if isinstance(answers := (details or {}).get("answers"), dict):
        given = answers.get(task.name)
    elif task.type == "pass_fail":
        given = PASS if outcome == "passed" else FAIL
    else:
        given = {"number": score, "text": reason}.get(task.type, label)
    return None if given is None else task.read(given)
