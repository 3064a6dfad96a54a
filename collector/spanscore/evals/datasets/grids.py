"""Finds the header in a grid of text cells, such as a CSV file or a sheet, and names the cells."""

import re
from collections.abc import Sequence
from statistics import median_high

from spanscore.evals.datasets.columns import Wanted

_NO_HEADING = re.compile(r"^[\W\d]*\d[\W\d]*$|\S+\s+\S+\s+\S+[?.]$")  # a figure or a sentence


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """The index of the header, under any title or notes. With no known name, the widest row."""
    best = 0
    for index, cells in enumerate(rows):
        # A row that is no wider than what is above it may be data that happens to say "question".
        if _filled(cells) <= _filled(rows[best]):
            has_one_hint = len(wanted.recognised(cells)) == 1 and not wanted.names_input(cells)
            if wanted.names_input(rows[best]) or (has_one_hint and _filled(cells) > 1):
                continue
        if likeness(cells, wanted) > likeness(rows[best], wanted):
            best = index
    return best if not rows or wanted.recognised(rows[best]) else _above_data(rows, best)


def _above_data(rows: Sequence[Sequence[str]], widest: int) -> int:
    """The widest row may be data with a remark beside it, or under a header with a gap."""

    def is_data(cells: Sequence[str]) -> bool:
        return any(_NO_HEADING.search(cell.strip()[-80:]) for cell in cells)

    if not is_data(rows[widest]):
        return widest
    usual = median_high(map(_filled, rows[widest + 1 :] or rows))
    fitting = (
        index
        for index, cells in enumerate(rows[:widest])
        # A column of row numbers often has no heading.
        if _filled(cells) + (_filled(cells) > 1 and not cells[0].strip()) >= usual
        and not is_data(cells)
    )
    return max(fitting, key=lambda index: _filled(rows[index]), default=widest)


def likeness(cells: Sequence[str], wanted: Wanted) -> tuple[int, int]:
    """How much a row looks like the header. More is better."""
    known = len(wanted.recognised(cells))
    return known, min(_filled(cells), 2) if known else _filled(cells)


class Header:
    def __init__(self, cells: Sequence[str]) -> None:
        self._names = [cell.strip() for cell in cells]
        while self._names and not self._names[-1]:
            self._names.pop()
        self.width = len(self._names)
        self.columns = [name for name in self._names if name]

    def name(self, cells: Sequence[str]) -> dict[str, str]:
        """A row by column. A value under no heading is kept, as "column 5"."""
        row = dict(zip(self._names, cells, strict=False))
        if not len(cells) == self.width == len(self.columns):
            row = {name: row.get(name, "") for name in self.columns}
            for index, cell in enumerate(cells):
                if cell.strip() and not (index < self.width and self._names[index]):
                    row.setdefault(f"column {index + 1}", cell)
        return row


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
