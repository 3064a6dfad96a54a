"""Merged cells. A sheet keeps their text in the first cell alone, and lists them after its rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

from openpyxl.utils.cell import coordinate_to_tuple

from spanscore.evals.datasets.limits import MIB

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,8}:[A-Z]{1,3}\d{1,8})["']""")
_LONGEST_TAG = 64


class Merges:
    """Columns count from 0, and rows from 1."""

    def __init__(self, sheet_xml: IO[bytes]) -> None:
        self._down: defaultdict[int, dict[int, int]] = defaultdict(dict)  # row, column, last row
        self._across: dict[tuple[int, int], int] = {}  # by row and column: the last column
        self._open: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
        for corners in _ranges(sheet_xml):
            (top, left), (bottom, right) = map(coordinate_to_tuple, corners.split(":"))
            if bottom > top:
                self._down[top][left - 1] = bottom
            if right > left:
                self._across[top, left - 1] = right - 1

    def last_row(self, number: int) -> int:
        """How far down the cells that start in this row reach."""
        return max(self._down.get(number, {}).values(), default=number)

    def is_banner(self, number: int, cells: list[str], names: list[str]) -> bool:
        """Whether the row is one text under several headings, as a subtitle or a note is."""
        filled = [column for column, cell in enumerate(cells) if cell.strip()]
        last = self._across.get((number, filled[0]))
        return len(filled) == 1 and last is not None and any(names[filled[0] + 1 : last + 1])

    def from_above(self, number: int, cells: list[str]) -> dict[int, str]:
        """The texts that reach down into a row, by column. It is asked of each row in turn."""
        self._open = {column: one for column, one in self._open.items() if one[0] >= number}
        reaching = {column: text for column, (_, text) in self._open.items()}
        for column, last in self._down.get(number, {}).items():
            if column < len(cells) and cells[column]:
                self._open[column] = last, cells[column]
        return reaching


def _ranges(sheet_xml: IO[bytes]) -> Iterator[str]:
    """openpyxl gives them only for a sheet that it holds in memory."""
    text = b""
    while piece := sheet_xml.read(MIB):
        text = text[-_LONGEST_TAG:] + piece
        yield from (found.decode() for found in _MERGE.findall(text))
