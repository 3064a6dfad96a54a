"""Writes tables, in the format that a file's suffix names."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from spanscore.drafts import draft_of_file, publish
from spanscore.errors import DataError
from spanscore.evals.datasets.columns import METADATA_PREFIX, PARTS, has_prefix
from spanscore.evals.datasets.table import BadRow
from spanscore.evals.datasets.values import as_text, plain, to_cell
from spanscore.evals.item import Item
from spanscore.store.results import with_formula_guard

File = str | os.PathLike[str]
Rows = Iterable[Sequence[Any]]


def check_writable(path: File) -> None:
    """Raise now the DataError that writing would raise after a long run."""
    with _draft_of(Path(path)):
        pass


def write_table(path: File, columns: Sequence[str], rows: Rows) -> None:
    """The file appears whole or not at all. Values are JSON's: text, numbers, lists and so on."""
    path = Path(path)
    if len(set(columns)) < len(columns):
        repeated = next(name for name in columns if columns.count(name) > 1)
        raise DataError(f"{path}: two columns would be named {repeated!r}; rename one")
    with _draft_of(path) as draft:
        try:
            _WRITERS[path.suffix.lower()](draft, columns, (list(map(plain, row)) for row in rows))
        except BadRow as bad:
            raise DataError(f"{path}: cannot be written: {bad}") from None
        publish(draft, path)


def write_items(path: File, items: Iterable[Item]) -> None:
    """A dataset that `read_items` reads back. Items that were read without outputs stay so."""
    items = list(items)
    no_outputs = items and all(item.output_gap and item.output is None for item in items)
    parts = [part for part in PARTS if not (no_outputs and part == "output")]
    keys = list(dict.fromkeys(key for item in items for key in item.metadata))
    write_table(
        path,
        [*parts, *(f"{METADATA_PREFIX}{key}" for key in keys)],
        ([*(getattr(item, p) for p in parts), *map(item.metadata.get, keys)] for item in items),
    )


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    if path.suffix.lower() not in _WRITERS:
        *most, last = _WRITERS
        raise DataError(f"{path}: the name must end in {', '.join(most)} or {last}")
    with draft_of_file(path) as draft:
        if not path.parent.is_dir():
            raise DataError(f"{path}: there is no folder {path.parent}; create it first")
        yield draft


def _write_delimited(separator: str, path: Path, columns: Sequence[str], rows: Rows) -> None:
    spellings = [to_cell if has_prefix(name) else as_text for name in columns]

    def cell(spell: Callable[[Any], str | None], value: Any) -> str:
        text = spell(value) or ""
        return with_formula_guard(text) if isinstance(value, str) else text

    # Without a byte order mark, Excel takes the text for the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(with_formula_guard, columns))
        writer.writerows([cell(*pair) for pair in zip(spellings, row, strict=True)] for row in rows)


def _objects(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    return (orjson.dumps(dict(zip(columns, row, strict=True))) for row in rows)


def _write_json(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        for number, row in enumerate(_objects(columns, rows)):
            file.write((b",\n" if number else b"\n") + row)
        file.write(b"\n]\n")


def _write_json_lines(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("wb") as file:
        file.writelines(row + b"\n" for row in _objects(columns, rows))


def _write_workbook(path: Path, columns: Sequence[str], rows: Rows) -> None:
    from spanscore.evals.datasets.excel_writing import write_workbook

    write_workbook(path, columns, rows)


def _write_parquet(path: Path, columns: Sequence[str], rows: Rows) -> None:
    from spanscore.evals.datasets.parquet import write_parquet

    write_parquet(path, columns, rows)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
