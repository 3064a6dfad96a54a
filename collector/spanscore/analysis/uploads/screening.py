"""An upload is kept on disk. So where privacy rules hold, a redacted copy is kept instead."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from spanscore.analysis.uploads.upload import Kind
from spanscore.errors import DataError, refuse
from spanscore.evals.datasets.columns import Wanted
from spanscore.evals.datasets.files import TextFile, opened, start_of
from spanscore.evals.datasets.json_rows import is_json
from spanscore.evals.datasets.reading import open_table
from spanscore.evals.datasets.table import Table
from spanscore.evals.datasets.values import plain
from spanscore.evals.packs.schema import Fields
from spanscore.otlp.encode import json_documents
from spanscore.otlp.files import read_trace_file
from spanscore.trace.privacy import Privacy
from spanscore.trace.values import structure

Copy = tuple[str, Iterable[str]]  # a file's name, and its text in pieces

_ONLY_TRACES = (
    "This server keeps no content, so it takes only trace files, less their text. "
    "To grade rows without keeping them, use spanscore run."
)
_NOT_TEXT = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"%PDF")


def copies(privacy: Privacy, kind: Kind, path: Path) -> Iterator[Copy]:
    """Raises DataError if any of it cannot be read, since that part cannot be redacted."""
    if kind == "traces":
        yield _renamed(path, ".jsonl"), _traces(privacy, path)
    elif not privacy.keeps_content:
        raise DataError(_ONLY_TRACES)
    elif (text := _unless_table(path, kind)) is not None:
        yield path.name.removesuffix(".gz"), _documents(privacy, text)
    else:
        yield from _tables(privacy, path)


def _traces(privacy: Privacy, path: Path) -> Iterator[str]:
    for batch in read_trace_file(path, on_problem=refuse):
        yield from map(_json_line, json_documents(privacy.applied_to(batch)))


def _unless_table(path: Path, kind: Kind) -> str | None:
    with opened(path) as file:
        if start_of(file, 4) in _NOT_TEXT:
            return None
        text = TextFile(path, file)
        return text.read() if kind == "pages" or is_json(text) else None


def _documents(privacy: Privacy, text: str) -> Iterator[str]:
    """JSON Lines a line at a time, and anything else whole."""
    lines = text.split("\n")
    if all(structure(line) is not None for line in lines if line.strip()):
        return (privacy.redact(line) + "\n" for line in lines)
    return iter([privacy.redact(text)])


def _tables(privacy: Privacy, path: Path) -> Iterator[Copy]:
    """A workbook can hold text outside its cells, so each sheet becomes a CSV file."""
    with open_table(path, Wanted(Fields(), require_input=False)) as table:
        sheets = table.sheets
    for sheet in sheets or [""]:
        with open_table(path, Wanted(Fields(), require_input=False, sheet=sheet)) as table:
            rows = _rows(privacy, path, table)
            if not table.all_text and not sheets:
                yield _renamed(path, ".jsonl"), map(_json_line, rows)
            elif table.columns:
                ending = f" {privacy.redact(sheet)}.csv" if len(sheets) > 1 else ".csv"
                header = privacy.redact(dict.fromkeys(table.columns))
                yield _renamed(path, ending), _csv_lines(list(header), rows)


def _rows(privacy: Privacy, path: Path, table: Table) -> Iterator[dict[str, Any]]:
    for place, row in table.rows:
        if isinstance(row, str):
            raise DataError(f"{path.name}{place}: {privacy.redact(row)}")
        yield privacy.redact(dict.fromkeys(table.columns) | plain(row))


class _Echo:
    def write(self, line: str) -> str:
        return line


def _csv_lines(header: Sequence[str], rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    line = csv.writer(_Echo()).writerow
    yield line(header)
    yield from (line(row.values()) for row in rows)


def _json_line(value: Any) -> str:
    return orjson.dumps(value).decode() + "\n"


def _renamed(path: Path, ending: str) -> str:
    return Path(path.name.removesuffix(".gz")).stem + ending
