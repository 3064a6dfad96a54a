"""Reads a data file of any format as items."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spanscore.errors import DataError
from spanscore.evals.datasets.columns import Layout, Wanted
from spanscore.evals.datasets.delimited import read_delimited
from spanscore.evals.datasets.files import TextFile, opened, start_of
from spanscore.evals.datasets.items import ItemMaker
from spanscore.evals.datasets.json_rows import is_json, read_json
from spanscore.evals.datasets.table import BadRow, Table
from spanscore.evals.item import Item
from spanscore.evals.packs.schema import Fields

_TOTAL = re.compile(r"(grand |sub-?)?totals?( (questions|rows|correct|right))?:?", re.IGNORECASE)
_NOTE = re.compile(r"(notes?|sources?|n\.?b\.?) ?\d?:", re.IGNORECASE)


def read_items(
    path: str | os.PathLike[str],
    fields: Fields | None = None,
    *,
    on_problem: Callable[[str], None],
    require_input: bool = True,
) -> Iterator[Item]:
    """The rows of a file, whose format is told by its content.

    A bad row goes to `on_problem`, and the rest is read. Raises DataError if the file cannot be
    read, lacks a column that is needed, or has no usable row.
    """
    file = os.fspath(path)
    wanted = Wanted(fields or Fields(), require_input)
    with open_table(Path(path), wanted) as table:
        for place, item in placed_items(file, table, wanted):
            if isinstance(item, str):
                on_problem(f"{file}{place}: {item}")
            else:
                yield item


def placed_items(file: str, table: Table, wanted: Wanted) -> Iterator[tuple[str, Item | str]]:
    """Where each row is, and its item or what is wrong with it."""
    if not table.columns:
        place, row = next(iter(table.rows), ("", {}))
        problem = row if isinstance(row, str) else "has no rows; add some"
        raise DataError(f"{file}{place}: {problem}")
    layout = wanted.layout(file, table)
    maker = ItemMaker(table, layout)
    # The results of scoring traces hold items whose input was never captured.
    needs_input = wanted.require_input and not layout.holds_results
    places: dict[str, str] = {}
    number = 0
    for number, (place, row) in enumerate(table.rows, 1):
        try:
            if isinstance(row, str):
                raise BadRow(row)
            merged = table.merged.pop(place, set())
            # A merged id names its first row, or else the rest would be refused as repeats.
            unnamed = {name: "" for name in merged if name == layout.parts.get("id")}
            item = maker.item(row | unnamed if unnamed else row, number)
            if table.grid and not layout.holds_results:
                _check_is_a_case(item, layout, merged)
            if needs_input and not (item.input and item.input.strip()):
                raise BadRow("the input is empty; fill it in, or remove the row")
            if item.id in places:
                raise BadRow(
                    f"the id {item.id[:80]!r} is already used at {file}{places[item.id]}; "
                    "give each row its own"
                )
        except BadRow as bad:
            yield place, str(bad)
        else:
            places[item.id] = place
            yield place, item
    if not number:
        raise DataError(f"{file}: has no rows under its header; add some")
    if not places:
        raise DataError(f"{file}: has no rows that can be used; mend those reported")


def _check_is_a_case(item: Item, layout: Layout, merged: set[str]) -> None:
    """People's tables hold other rows too, which would count as wrong answers."""
    texts = {column for part, column in layout.parts.items() if part != "id"}
    if texts and texts <= merged:
        raise BadRow("its texts are merged with the row above, and count there; remove this row")
    has_answers = "output" in layout.parts
    if item.expected_output or not (has_answers or "expected_output" in layout.parts):
        return
    text = (item.input or "").strip()
    is_total = _TOTAL.fullmatch(text) and ("expected_output" in layout.parts or not item.output)
    if is_total or (_NOTE.match(text) and not item.output):
        raise BadRow("this is taken for a total or a note; remove it, or fill in its answers")


@contextmanager
def open_table(path: Path, wanted: Wanted) -> Iterator[Table]:
    with opened(path) as file:
        start = start_of(file, 8)
        if start.startswith(b"PK\x03\x04"):
            from spanscore.evals.datasets.excel import read_workbook

            yield read_workbook(path, file, wanted)
        elif start.startswith(b"PAR1\x15"):
            from spanscore.evals.datasets.parquet import read_parquet

            yield read_parquet(path, file, wanted)
        elif start.startswith(b"\xd0\xcf\x11\xe0"):
            raise DataError(
                f"{path}: this is an old .xls workbook, or one with a password; "
                "save it as .xlsx, with no password"
            )
        elif start.startswith(b"%PDF-"):
            raise DataError(f"{path}: this is a PDF; copy its rows into a spreadsheet")
        else:
            text = TextFile(path, file)
            yield (read_json if is_json(text) else read_delimited)(text, wanted)
