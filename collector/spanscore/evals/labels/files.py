"""Reads files of labels: a row for each label, or MetaEvaluator's column for each task."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from spanscore.errors import DataError, refuse
from spanscore.evals.datasets.columns import Wanted
from spanscore.evals.datasets.reading import open_table
from spanscore.evals.datasets.table import BadRow, Table
from spanscore.evals.datasets.values import as_text
from spanscore.evals.item import loosely
from spanscore.evals.packs.schema import Fields
from spanscore.evals.wording import counted, listed

# The names that each column goes by. Where a file has several, the earliest here is the one.
_NAMES = {
    "item_id": ("item_id", "original_id", "item", "id"),
    "rater": ("rater", "annotator_id", "judge_id", "rater_id", "annotator", "judge", "reviewer"),
    "label": ("label", "rating", "annotation", "verdict"),
    "task": ("task",),
}
_ROLES = {loosely(name): role for role, names in _NAMES.items() for name in names}
# What MetaEvaluator writes beside the tasks.
_NO_TASKS = frozenset(
    loosely(name)
    for name in (
        *("sample_example_id", "run_id", "status", "error_message", "error_details_json"),
        *("annotation_timestamp", "llm_raw_response_content", "llm_call_duration_seconds"),
        *("llm_prompt_tokens", "llm_completion_tokens", "llm_total_tokens"),
    )
)


class FileLabel(NamedTuple):
    item_id: str
    rater: str
    task: str | None  # None where the file names none
    label: str  # as it was typed, and a list as JSON. `Task.read` takes it.
    place: str  # such as "labels.csv:12"
    others: dict[str, Any]  # the rest of its row, by column


@dataclass(frozen=True)
class LabelFile:
    labels: list[FileLabel]  # each once
    blanks: list[FileLabel]  # those with an empty label
    notes: list[str]  # what the user has to be told was left out


def read_labels(
    path: Path,
    *,
    rater: str | None = None,
    apart_by: Sequence[str] = (),
    on_problem: Callable[[str], None] = refuse,
) -> LabelFile:
    """`rater` is for rows that name none. Rows that differ in an `apart_by` column are no repeats.

    A bad row, or one that contradicts an earlier one, goes to `on_problem` and is left out. Raises
    DataError if the file cannot be read, lacks a column or has no rows.
    """
    found: dict[tuple[str | None, ...], FileLabel] = {}
    blanks, repeats = [], []
    with open_table(path, _LabelColumns()) as table:
        layout = _Layout(path, table, rater)
        apart = [name for name in table.columns if loosely(name) in map(loosely, apart_by)]
        for one in layout.labels(on_problem):
            key = (*one[:3], *(_text(one.others.get(name)) for name in apart))
            if not one.label:
                blanks.append(one)
            elif (first := found.setdefault(key, one)) is one:
                continue
            elif spelling(first.label) == spelling(one.label):
                repeats.append(one)
            else:
                on_problem(
                    f"{one.place}: {one.rater[:60]!r} labels the item {one.item_id[:80]!r} as "
                    f"{one.label[:60]!r}, and at {first.place} as {first.label[:60]!r}; keep one"
                )
    notes = [
        f"{what}: {counted(len(some), noun)}, at {listed(_places(some), most=3)}."
        for what, noun, some in (
            ("Left out as blank", "label", blanks),
            ("Counted only once", "repeated label", repeats),
        )
        if some
    ]
    return LabelFile(list(found.values()), blanks, notes)


@lru_cache(4096)
def spelling(label: str) -> str:
    """What " Good" and "good" have in common, and "4" and "4.0"."""
    with suppress(ValueError):
        if math.isfinite(number := float(label)) and abs(number) < 1e15 and "_" not in label:
            return repr(number + 0.0).removesuffix(".0")
    return " ".join(label.split()).casefold()


class _LabelColumns(Wanted):
    """Tells the table readers what a header looks like."""

    def __init__(self) -> None:
        super().__init__(Fields(), require_input=False)

    def recognised(self, names: Iterable[str]) -> set[str]:
        return {_ROLES[key] for name in names if (key := loosely(name[:200])) in _ROLES}

    def names_input(self, names: Iterable[str]) -> bool:
        return "item_id" in self.recognised(names)

    def is_met_by(self, table: Table) -> bool:
        return self.names_input(table.columns)

    def is_our_export(self, columns: list[str], *, marked: bool) -> bool:
        return {"rater", "chosen_by", "subject"} <= set(columns)


class _Layout:
    def __init__(self, path: Path, table: Table, rater: str | None) -> None:
        self._path, self._table = path, table
        self._alike: dict[str, list[str]] = {}
        for column in table.columns:
            self._alike.setdefault(loosely(column), []).append(column)
        if not table.columns:
            place, row = next(iter(table.rows), ("", {}))
            raise DataError(f"{path}{place}: {row if isinstance(row, str) else 'has no rows'}")
        self._of = {role: name for role in _NAMES if (name := self._column(*_NAMES[role]))}
        wide = loosely(self._of.get("item_id", "")) == "originalid" and not self._column("rater")
        self._rater = rater or (path.stem if wide and "rater" not in self._of else "")
        self._tasks: dict[str, str | None]  # the columns that hold labels, each with its task
        if wide:
            self._of = {role: self._of[role] for role in ("item_id", "rater") if role in self._of}
            free = (name for name in table.columns if name not in self._of.values())
            self._tasks = {n: n for n in free if loosely(n) not in _NO_TASKS and self._column(n)}
        else:
            self._tasks = {self._of["label"]: None} if "label" in self._of else {}
        has = {"item_id": "item_id" in self._of, "rater": self._rater or "rater" in self._of}
        if lacking := [name for name, there in (has | {"label": self._tasks}).items() if not there]:
            raise DataError(
                f"{path}: has no column {' or '.join(map(repr, lacking))}. Its columns are "
                f"{listed(table.columns, most=30)}; give it item_id, rater and label, or else "
                "original_id and a column for each task"
            )

    def labels(self, on_problem: Callable[[str], None]) -> Iterator[FileLabel]:
        taken, place = {*self._of.values(), *self._tasks}, None
        for place, row in self._table.rows:
            try:
                if isinstance(row, str):
                    raise BadRow(row)
                others = {name: value for name, value in row.items() if name not in taken}
                labels = list(self._labels_in(row, f"{self._path}{place}", others))
            except BadRow as bad:
                on_problem(f"{self._path}{place}: {bad}")
            else:
                yield from labels
        if place is None:
            raise DataError(f"{self._path}: has no rows under its header; add some")

    def _labels_in(
        self, row: dict[str, Any], place: str, others: dict[str, Any]
    ) -> Iterator[FileLabel]:
        cells = {role: _text(row.get(name)) for role, name in self._of.items()}
        item_id, rater = cells["item_id"], cells.get("rater") or self._rater
        if not (item_id and rater):
            name = self._of["rater" if item_id else "item_id"]
            raise BadRow(f"{name} is empty; fill it in, or remove the row")
        if item_id == self._of["item_id"] and all(row.get(name) == name for name in self._tasks):
            raise BadRow("this repeats the header; remove it")
        for column, task in self._tasks.items():
            label = _text(row.get(column))
            yield FileLabel(item_id, rater, task or cells.get("task") or None, label, place, others)

    def _column(self, *names: str) -> str | None:
        for name in names:
            alike = self._alike.get(loosely(name), [])
            if len(alike) > 1:
                raise DataError(f"{self._path}: {len(alike)} columns are named {name!r}; keep one")
            if alike:
                return alike[0]
        return None


def _text(value: object) -> str:
    return (as_text(value) or "").strip()


def _places(labels: list[FileLabel]) -> list[str]:
    return list(dict.fromkeys(one.place for one in labels))
