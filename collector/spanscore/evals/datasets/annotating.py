"""A user's own workbook or CSV file again, with more columns on its right."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from spanscore.evals.datasets.delimited import records_in
from spanscore.evals.datasets.files import TextFile, opened
from spanscore.evals.datasets.table import Grid
from spanscore.evals.item import loosely
from spanscore.store.results import with_formula_guard, without_formula_guard

Added = Mapping[int, Sequence[str | float | None]]  # cells, by their row or its first line


def annotate(source: Path, grid: Grid, added: Added, target: Path) -> None:
    """The header's row is among `added`, like any other."""
    if grid.sheet:
        from spanscore.evals.datasets.excel_annotating import annotate_workbook

        with opened(source) as file:
            annotate_workbook(file, grid, added, target)
    else:
        _annotate_delimited(source, grid, added, target)


def unused_names(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """A file that comes back a second time gets "Verdict 2", and so can still be read."""
    names, taken = list(names), set(map(loosely, columns))
    unused, number = names, 1
    while taken.intersection(map(loosely, unused)):
        number += 1
        unused = [f"{name} {number}" for name in names]
    return unused


def _annotate_delimited(source: Path, grid: Grid, added: Added, target: Path) -> None:
    with opened(source) as file:
        text = TextFile(source, file)
        records = {first: (last, cells) for first, last, cells in records_in(text, grid)}
        width = max(len(cells) for _, cells in records.values() if isinstance(cells, list))
        # Without a byte order mark, Excel takes the text for the local code page.
        encoding = "utf-8-sig" if text.encoding.startswith("utf-8") else "utf-16"
        with target.open("w", encoding=encoding, newline="") as out:
            writer, written = csv.writer(out, delimiter=grid.separator), 0
            for number, line in enumerate(text.lines(), 1):
                if number in records:
                    written, cells = records[number]
                    own = [line.rstrip("\r\n")] if isinstance(cells, str) else cells
                    row: list[object] = [with_formula_guard(without_formula_guard(c)) for c in own]
                    if number in added:
                        row += [""] * (width - len(row))
                        row += map(_guarded, added[number])
                    writer.writerow(row)
                elif number > written:
                    out.write(line.rstrip("\r\n") + "\r\n")


def _guarded(value: str | float | None) -> object:
    return with_formula_guard(value) if isinstance(value, str) else value
