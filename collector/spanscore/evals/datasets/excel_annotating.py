"""Adds cells to one sheet's XML, and leaves every other byte of the workbook as it is.

Saving through openpyxl would drop the values of formulas, and charts, pictures and shapes.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.parsers import expat
from xml.sax.saxutils import escape

from openpyxl import load_workbook
from openpyxl.utils import column_index_from_string, get_column_letter

from spanscore.errors import DataError
from spanscore.evals.datasets.annotating import Added
from spanscore.evals.datasets.excel_writing import cell_pieces
from spanscore.evals.datasets.limits import MAX_COLUMNS
from spanscore.evals.datasets.table import Grid

_DIMENSION = re.compile(rb"<(?:\w+:)?dimension\s[^>]*/>")  # optional, and would now be too small
_WIDTHS = range(12, 61)

_Edit = tuple[int, int, str]  # the bytes from and to, and what takes their place


def annotate_workbook(file: IO[bytes], grid: Grid, added: Added, target: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        workbook = load_workbook(file, read_only=True, keep_links=False)
    part = workbook[grid.sheet]._worksheet_path  # type: ignore[attr-defined]
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, _with_cells(content, grid, added) if name == part else content)


def _with_cells(xml: bytes, grid: Grid, added: Added) -> bytes:
    pieces, copied = [], 0
    for start, end, text in _Sheet(xml, added).edits(grid.header):
        pieces += [xml[copied:start], text.encode("ascii", "xmlcharrefreplace")]
        copied = end
    return _DIMENSION.sub(b"", b"".join([*pieces, xml[copied:]]), 1)


@dataclass
class _Row:
    end: int = 0
    style: str = "0"  # of its last cell that holds something
    # The column and start of each cell after that one. Some programs format them up to Z.
    blanks: list[tuple[int, int]] = field(default_factory=list)

    def start_of(self, column: int) -> int:
        return next((start for at, start in self.blanks if at >= column), self.end)


class _Sheet:
    def __init__(self, xml: bytes, added: Added) -> None:
        self._added, self._rows = added, dict[int, _Row]()
        self._row, self._number, self._column, self._style = _Row(), 0, 0, "0"
        self._filled = self._sized = 0  # the last column with a value, and with a width
        self._prefix, self._data_start, self._widths_end = "", 0, 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._open, self._close
        self._parser.Parse(xml, True)

    def edits(self, header: int) -> Iterator[_Edit]:
        first, count = self._filled + 1, len(self._added[header])
        if first + count - 1 > MAX_COLUMNS:
            raise DataError("The sheet has no room for more columns. Download the table instead.")
        if self._sized < first:
            yield self._widths(first)
        for number, row in self._rows.items():
            cells = self._cells(first, number, row.style if number == header else "0")
            yield row.start_of(first), row.start_of(first + count), "".join(cells)

    def _cells(self, first: int, number: int, style: str) -> Iterator[str]:
        x = self._prefix
        for column, value in enumerate(self._added[number], first):
            cell = f'<{x}c r="{get_column_letter(column)}{number}" s="{int(style)}"'
            if isinstance(value, str):  # An inline string is never taken for a formula.
                shown, *rest = cell_pieces(value)
                text = f'<{x}t xml:space="preserve">{escape(shown)}{"…" * bool(rest)}</{x}t>'
                yield f'{cell} t="inlineStr"><{x}is>{text}</{x}is></{x}c>'
            elif value is not None:
                yield f"{cell}><{x}v>{value!r}</{x}v></{x}c>"

    def _widths(self, first: int) -> _Edit:
        x, columns = self._prefix, zip(*self._added.values(), strict=True)
        widths = "".join(
            f'<{x}col min="{at}" max="{at}" width="{_width(cells)}" customWidth="1"/>'
            for at, cells in enumerate(columns, first)
        )
        if self._sized:
            return self._widths_end, self._widths_end, widths
        return self._data_start, self._data_start, f"<{x}cols>{widths}</{x}cols>"

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        name, at = tag.rpartition(":")[2], self._parser.CurrentByteIndex
        if name == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            self._column = column_index_from_string(letters) if letters else self._column + 1
            self._style = attributes.get("s", "0")
            self._row.blanks.append((self._column, at))
        elif name in ("v", "is", "f") and not self._row.end:
            self._filled = max(self._filled, self._column)
            self._row.style, self._row.blanks = self._style, []
        elif name == "row" and tag == f"{self._prefix}row":
            self._row, self._column = _Row(), 0
            self._number = int(float(attributes.get("r", self._number + 1)))
        elif name == "col" and not self._data_start:
            self._sized = max(self._sized, int(attributes["max"]))
        elif name == "sheetData":
            self._prefix, self._data_start = tag.removesuffix(name), at

    def _close(self, tag: str) -> None:
        name, at = tag.rpartition(":")[2], self._parser.CurrentByteIndex
        if name == "row" and not self._row.end:
            self._row.end = at
            if self._number in self._added:
                self._rows[self._number] = self._row
        elif name == "cols":
            self._widths_end = at


def _width(cells: Sequence[object]) -> int:
    longest = max(len(str(cell)) for cell in cells)
    return min(max(longest + 2, _WIDTHS[0]), _WIDTHS[-1])
