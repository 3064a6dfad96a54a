"""Storing a file's labels, each with the item of a run that it names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, PositiveInt, ValidationError

from spanscore.analysis.labels.feedback import subject_of, task_for
from spanscore.errors import SpanscoreError
from spanscore.evals.item import loosely
from spanscore.evals.labels.files import FileLabel, read_labels
from spanscore.evals.labels.records import (
    WHOLE_RUN,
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
from spanscore.evals.wording import counted, suggestion
from spanscore.store import results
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
    may_add_sql: bool = True  # or else a `condition` has to be one that stored labels have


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
    trace_id: _Text | None = None
    session_id: _Text | None = None


_NAMES = {loosely(name): name for name in _Columns.model_fields} | {"comment": "note"}


def import_labels(
    store: Store, path: Path, run_id: str, origin: Origin, on_problem: Callable[[str], None]
) -> Imported:
    """A row that cannot be used goes to `on_problem`. Importing a file again changes nothing."""
    file = read_labels(
        path, rater=origin.rater, apart_by=("source", "queue", "subject"), on_problem=on_problem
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
    notes = [*file.notes, *_keep_in_their_samples(store, rows)]
    store.save(Changes(labels=rows))
    return Imported(len(rows), notes)


def _keep_in_their_samples(store: Store, rows: list[LabelRow]) -> list[str]:
    """Second thoughts are mostly about hard items, and a sample that lost those would be biased.

    A file with the whole of a rater's sample does say anew how it was chosen.
    """
    query = """
        SELECT task, rater, run_id, stratum_size, list(subject) FROM labels
        WHERE stratum = $stratum GROUP BY ALL"""
    picked = {
        (row.task, row.rater, row.subject): place
        for place, row in enumerate(rows)
        if row.chosen_by == "picked" and not row.queue and row.source != "feedback"
    }
    kept = 0
    samples = results.rows(store.query(query, {"stratum": WHOLE_RUN}))
    for task, rater, run_id, size, subjects in samples:
        places = [picked[key] for subject in subjects if (key := (task, rater, subject)) in picked]
        for place in places if len(places) < len(subjects) else ():
            rows[place] = rows[place]._replace(**_sample_of(run_id, size)._asdict())
            kept += 1
    told = f"Kept in the random sample that they were in: {counted(kept, 'label')}."
    return [told] if kept else []


def _sample_of(run_id: str, items: int) -> Choice:
    return Choice("random", run_id=run_id, stratum=WHOLE_RUN, stratum_size=items)


class _Reader:
    def __init__(self, store: Store, run_id: str, origin: Origin, labels: list[FileLabel]) -> None:
        self._run_id, self._origin = run_id, origin
        self._tasks_of = cache(partial(tasks_of, store))
        size = "SELECT count(DISTINCT subject) FROM items WHERE run_id = $run"
        self._whole_run = _sample_of(run_id, store.query(size, {"run": run_id})[0][0].as_py())
        ids = {label.item_id for label in labels}
        subjects = {str(_further(label).get("subject")) for label in labels}
        found = store.query(
            f"SELECT DISTINCT {', '.join(Subject._fields)}, run_id FROM items"
            f" WHERE subject IN {among('subjects')} OR run_id = $run AND item_id IN {among('ids')}",
            {"run": run_id, "ids": as_list(ids), "subjects": as_list(subjects)},
            timeout=600,
        )
        self._by_subject: dict[str, Subject] = {}
        self._by_id: dict[str, set[Subject]] = {}
        self._runs_with: dict[str, set[str]] = {}
        for *columns, its_run in results.rows(found):
            about = self._by_subject[columns[0]] = Subject._make(columns)
            self._runs_with.setdefault(about.subject, set()).add(its_run)
            if its_run == run_id:
                self._by_id.setdefault(about.item_id, set()).add(about)
        stored = store.query("SELECT DISTINCT condition FROM labels")
        self._conditions: set[str] = set(stored[0].to_pylist())

    def row(self, label: FileLabel) -> LabelRow:
        origin = self._origin
        usual = {"source": origin.source, "chosen_by": "random" if origin.random else "picked"}
        more = _Columns.model_validate(usual | _further(label))
        about, given = self._subject(label, more), _given(label, more)
        task = self._task(label, more, given)
        row = label_row(
            about,
            task,
            task.read(given),
            rater=tidy_name(label.rater, "the rater"),
            source=more.source,
            choice=self._choice(more),
            note=more.note,
        )
        return row._replace(labelled_ns=_nanoseconds(more.labelled_at) or row.labelled_ns)

    def _choice(self, more: _Columns) -> Choice:
        if more.condition and more.condition not in self._conditions:
            if not self._origin.may_add_sql:
                raise ValueError("its condition is SQL, so only an admin can import it")
            check_condition(more.condition, "trace")
            self._conditions.add(more.condition)
        if more.chosen_by == "stratified" and not (more.stratum and more.stratum_size):
            raise ValueError("a label sampled in strata needs its stratum and stratum_size")
        if more.chosen_by == "random" and not more.stratum_size:
            return self._whole_run._replace(queue=more.queue, condition=more.condition)
        drawn = more.stratum, more.stratum_size, _nanoseconds(more.drawn_until)
        return Choice(more.chosen_by, more.queue, more.run_id, more.condition, *drawn)

    def _task(self, label: FileLabel, more: _Columns, given: object) -> Task:
        """The run's, or else that of another run that has the very item."""
        names = [task.name for task in self._tasks_of(self._run_id)]
        name = label.task or self._origin.task or (names[0] if len(names) == 1 else None)
        if name is None:
            raise ValueError(f"no task is named, for the row or the file{suggestion('', names)}")
        having = sorted(self._runs_with.get(more.subject or "", ()), reverse=True)
        runs = sorted(having, key=lambda id_: id_ not in (more.run_id, self._run_id))
        known = [task for id_ in (*runs, self._run_id) for task in self._tasks_of(id_)]
        if more.source != "feedback" and all(loosely(t.name) != loosely(name) for t in known):
            raise ValueError(
                f"the run {self._run_id} has no task {name!r}{suggestion(name, names)}"
            )
        return task_for(name, given, known)

    def _subject(self, label: FileLabel, more: _Columns) -> Subject:
        if more.subject in self._by_subject:
            return self._by_subject[more.subject]._replace(item_id=label.item_id)
        if more.source == "feedback" and (more.trace_id or more.session_id):
            return subject_of(more.trace_id, more.session_id)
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


def _given(label: FileLabel, more: _Columns) -> object:
    """Feedback has no task to say that 1.0 is a number, so it goes by how an export writes one."""
    is_number = more.source == "feedback" and re.fullmatch(r"-?\d+\.\d+", label.label)
    return float(label.label) if is_number else label.label


def _further(label: FileLabel) -> dict[str, Any]:
    named = ((_NAMES.get(loosely(column)), value) for column, value in label.others.items())
    return {name: value for name, value in named if name and value not in (None, "")}


def _nanoseconds(time: datetime | None) -> int | None:
    if time is None:
        return None
    if (seconds := time.replace(tzinfo=time.tzinfo or UTC).timestamp()) < 0 or time.year > 2200:
        raise ValueError(f"{time} is no likely time")
    return round(seconds * 1e6) * 1000
