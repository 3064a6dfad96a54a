"""Storing a file's labels, each with the item of a run that it names."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, PositiveInt, ValidationError

from spanscore.analysis.labels.feedback import task_for
from spanscore.errors import SpanscoreError
from spanscore.evals.item import loosely
from spanscore.evals.labels.files import FileLabel, read_labels
from spanscore.evals.labels.records import (
    Choice,
    ChosenBy,
    Source,
    Subject,
    label_row,
    tasks_of,
    tidy_name,
)
from spanscore.evals.packs.task import Task
from spanscore.evals.trace_sql import check_condition
from spanscore.evals.wording import suggestion
from spanscore.store.api import Changes, Store, among, as_list
from spanscore.store.rows import LabelRow

_Lower = BeforeValidator(lambda word: str(word).strip().lower())
_Text = Annotated[str, BeforeValidator(str)]


@dataclass(frozen=True)
class Origin:
    """What the user says of a file's labels, for the rows that do not say it themselves."""

    task: str | None = None
    rater: str | None = None
    source: Source = "human"
    random: bool = False


class Imported(NamedTuple):
    labels: int
    notes: list[str]


class _Columns(BaseModel):
    """The further columns that an export has."""

    note: _Text | None = None
    source: Annotated[Source, _Lower]
    chosen_by: Annotated[ChosenBy, _Lower]
    queue: _Text = ""
    run_id: _Text | None = None
    condition: _Text | None = None
    stratum: _Text | None = None
    stratum_size: PositiveInt | None = None
    drawn_until: datetime | None = None
    labelled_at: datetime | None = None
    subject: _Text | None = None


_NAMES = {loosely(name): name for name in _Columns.model_fields} | {"comment": "note"}


def import_labels(
    store: Store, path: Path, run_id: str, origin: Origin, on_problem: Callable[[str], None]
) -> Imported:
    """A row that cannot be used goes to `on_problem`. Importing a file again changes nothing."""
    file = read_labels(
        path, rater=origin.rater, apart_by=("queue", "subject"), on_problem=on_problem
    )
    reader, rows = _Reader(store, run_id, origin, file.labels), []
    for label in file.labels:
        try:
            rows.append(reader.row(label))
        except ValidationError as invalid:
            first = invalid.errors()[0]
            on_problem(f"{label.place}: {first['loc'][0]}: {first['msg']}")
        except (ValueError, SpanscoreError) as error:
            on_problem(f"{label.place}: {error}")
    store.save(Changes(labels=rows))
    return Imported(len(rows), file.notes)


class _Reader:
    def __init__(self, store: Store, run_id: str, origin: Origin, labels: list[FileLabel]) -> None:
        self._run_id, self._origin = run_id, origin
        self._tasks = {loosely(task.name): task for task in tasks_of(store, run_id)}
        self._runs = set(store.query("SELECT run_id FROM runs")[0].to_pylist())
        ids = {label.item_id for label in labels}
        subjects = {str(_further(label).get("subject")) for label in labels}
        found = store.query(
            f"SELECT DISTINCT {', '.join(Subject._fields)}, run_id = $run FROM items"
            f" WHERE subject IN {among('subjects')} OR run_id = $run AND item_id IN {among('ids')}",
            {"run": run_id, "ids": as_list(ids), "subjects": as_list(subjects)},
            timeout=600,
        )
        self._by_subject: dict[str, Subject] = {}
        self._by_id: dict[str, set[Subject]] = {}
        for *columns, of_the_run in map(dict.values, found.to_pylist()):
            about = self._by_subject[columns[0]] = Subject._make(columns)
            if of_the_run:
                self._by_id.setdefault(about.item_id, set()).add(about)
        self._conditions: set[str] = set()

    def row(self, label: FileLabel) -> LabelRow:
        origin = self._origin
        usual = {"source": origin.source, "chosen_by": "random" if origin.random else "picked"}
        more = _Columns.model_validate(usual | _further(label))
        task = self._task(label, more)
        if more.condition and more.condition not in self._conditions:
            check_condition(more.condition, "trace")
            self._conditions.add(more.condition)
        sampled = more.run_id if more.run_id in self._runs else None
        drawn = more.stratum, more.stratum_size, _nanoseconds(more.drawn_until)
        # Without the run that it was drawn from, a part of the traffic would pass for all of it.
        chosen_by = "picked" if more.condition and not sampled else more.chosen_by
        row = label_row(
            self._subject(label, more),
            task,
            task.read(label.label),
            rater=tidy_name(label.rater, "the rater"),
            source=more.source,
            choice=Choice(chosen_by, more.queue, sampled, more.condition, *drawn),
            note=more.note,
        )
        return row._replace(labelled_ns=_nanoseconds(more.labelled_at) or row.labelled_ns)

    def _task(self, label: FileLabel, more: _Columns) -> Task:
        names = [task.name for task in self._tasks.values()]
        name = label.task or self._origin.task or (names[0] if len(names) == 1 else None)
        if name is None:
            raise ValueError(
                f"no task is named; add a column task, or --task{suggestion('', names)}"
            )
        if more.source == "feedback":
            return task_for(name, label.label, self._tasks.values())
        if loosely(name) not in self._tasks:
            raise ValueError(
                f"the run {self._run_id} has no task {name!r}{suggestion(name, names)}"
            )
        return self._tasks[loosely(name)]

    def _subject(self, label: FileLabel, more: _Columns) -> Subject:
        if more.subject in self._by_subject:
            return self._by_subject[more.subject]._replace(item_id=label.item_id)
        if more.subject:
            raise ValueError(
                "no run has scored this very item; score it first, or import a project"
            )
        found = self._by_id.get(label.item_id, set())
        if len(found) > 1:
            raise ValueError(
                f"the run has several tries at {label.item_id[:80]!r}; add its subject"
            )
        if not found:
            raise ValueError(f"the run {self._run_id} has no item {label.item_id[:80]!r}")
        return next(iter(found))


def _further(label: FileLabel) -> dict[str, Any]:
    named = ((_NAMES.get(loosely(column)), value) for column, value in label.others.items())
    return {name: value for name, value in named if name and value not in (None, "")}


def _nanoseconds(time: datetime | None) -> int | None:
    if time is None:
        return None
    if (seconds := time.replace(tzinfo=time.tzinfo or UTC).timestamp()) < 0 or time.year > 2200:
        raise ValueError(f"{time} is no likely time")
    return round(seconds * 1e6) * 1000
