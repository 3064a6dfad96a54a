"""Writes .xlsx workbooks."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from spanscore.evals.datasets.columns import has_prefix
from spanscore.evals.datasets.excel import CONTINUED, LONG_TEXTS
from spanscore.evals.datasets.limits import MAX_COLUMNS
from spanscore.evals.datasets.number_formats import general
from spanscore.evals.datasets.table import BadRow
from spanscore.evals.datasets.values import as_text, to_cell

_MAX_ROWS = 2**20
_CELL_ROOM = 32_767 - 100  # The rest is for the note that the text continues.
_MAX_DIGITS = 15
# What XML cannot hold or would change is written as _x000D_, and so is what looks like that.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_workbook(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise BadRow(f"a sheet holds {MAX_COLUMNS:,} columns at most; write .jsonl instead")
    workbook = _Workbook()
    is_metadata = [has_prefix(name) for name in columns]
    try:
        for number, row in enumerate(chain([columns], rows), 1):
            if number > _MAX_ROWS:
                raise BadRow(f"a sheet holds {_MAX_ROWS:,} rows at most; write .csv instead")
            workbook.append(map(_value, row, is_metadata))
    finally:
        workbook.save(path)  # It also removes the library's own temporary files.


def _value(value: Any, is_metadata: bool) -> Any:
    """The value itself where a sheet can hold it, or else text."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and abs(value) < 10**_MAX_DIGITS:
        return value
    if isinstance(value, float) and (not is_metadata or general(value) == repr(value)):
        return value
    return to_cell(value) if is_metadata else as_text(value)


class _Workbook:
    def __init__(self) -> None:
        self._book = Workbook(write_only=True)
        self._sheet = self._book.create_sheet("Items")
        self._sheet.freeze_panes = "A2"
        self._long_texts = 0
        self.save = self._book.save

    def append(self, values: Iterable[Any]) -> None:
        self._sheet.append([self._fitted(v) if isinstance(v, str) else v for v in values])

    def _fitted(self, text: str) -> Any:
        first, *rest = cell_pieces(text)
        if rest:
            if not self._long_texts:
                self._book.create_sheet(LONG_TEXTS)
            self._book[LONG_TEXTS].append([self._text_cell(piece) for piece in rest])
            self._long_texts += 1
            first += CONTINUED.format(self._long_texts)
        return self._text_cell(first)

    def _text_cell(self, text: str) -> Any:
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type = "s"  # Never a formula or an error code,
        cell.number_format = "@"  # not even once it is edited.
        return cell


def cell_pieces(text: str) -> list[str]:
    """Escaped, and short enough for a cell each. Excel counts in UTF-16 units."""
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(escaped.encode("utf-16-le")) <= 2 * _CELL_ROOM:
        return [escaped]
    step = _CELL_ROOM if len(text) > _CELL_ROOM else (len(text) + 1) // 2
    parts = (text[at : at + step] for at in range(0, len(text), step))
    return [piece for part in parts for piece in cell_pieces(part)]
