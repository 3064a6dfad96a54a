"""What an agent's own users say of a trace or a session."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, Field, JsonValue, StringConstraints, WithJsonSchema, model_validator

from spanscore.errors import DataError
from spanscore.evals.item import loosely
from spanscore.evals.labels.records import Choice, Subject, label_row, tidy_name
from spanscore.evals.packs.task import MAX_TEXT, VERDICTS, Task
from spanscore.store.api import Changes, Store


class Feedback(BaseModel, extra="forbid", allow_inf_nan=False):
    """It may come before its trace does, and replaces what that rater said of it before."""

    trace_id: (
        Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{32}$", to_lower=True)] | None
    ) = None
    session_id: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    task: str = "feedback"
    label: Annotated[JsonValue, WithJsonSchema({"type": ["boolean", "number", "string", "array"]})]
    rater: Annotated[
        str, Field(coerce_numbers_to_str=True), WithJsonSchema({"type": ["string", "number"]})
    ] = "anonymous"
    note: Annotated[str, Field(max_length=MAX_TEXT)] | None = None

    @model_validator(mode="after")
    def _is_about_something(self) -> Self:
        if not (self.trace_id or self.session_id):
            raise ValueError("give a trace_id or a session_id")
        if self.label is None or isinstance(self.label, dict) or not str(self.label).strip():
            raise ValueError("give a label: true or false, a number or a text")
        return self


def save_feedback(store: Store, feedback: Feedback, known: Iterable[Task]) -> None:
    about = subject_of(feedback.trace_id, feedback.session_id)
    task = task_for(tidy_name(feedback.task, "the task"), feedback.label, known)
    try:
        answer = task.read(feedback.label)
    except ValueError as error:
        raise DataError(f"{error}.") from None
    rater = tidy_name(feedback.rater, "the rater")
    row = label_row(
        about, task, answer, rater=rater, source="feedback", choice=Choice(), note=feedback.note
    )
    store.save(Changes(labels=[row]))


def subject_of(trace_id: str | None, session_id: str | None) -> Subject:
    id_ = trace_id or session_id or ""
    return Subject(trace_id or f"session:{id_}", id_, trace_id, session_id)


def task_for(name: str, label: object, known: Iterable[Task]) -> Task:
    """The task of that name, or else one that takes such a label."""
    if task := next((task for task in known if loosely(task.name) == loosely(name)), None):
        return task
    if isinstance(label, int | float) and not isinstance(label, bool):
        return Task(name=name, type="number")
    return Task(name=name, type="pass_fail" if loosely(str(label)) in VERDICTS else "text")
