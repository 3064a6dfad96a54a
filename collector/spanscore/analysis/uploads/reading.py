"""An upload's spreadsheet or pages, read with the sheet and columns that were chosen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from spanscore.analysis.uploads.guessing import guess_columns
from spanscore.analysis.uploads.upload import Upload, Uploads
from spanscore.errors import DataError
from spanscore.evals.datasets.columns import PARTS, Wanted
from spanscore.evals.datasets.limits import MAX_COLUMNS
from spanscore.evals.datasets.pages import Split, read_pages
from spanscore.evals.datasets.reading import open_table, placed_items
from spanscore.evals.datasets.table import Grid
from spanscore.evals.item import Item
from spanscore.evals.packs.schema import Fields
from spanscore.evals.wording import storable

MAX_ROWS = 100_000
MAX_CHARACTERS = 200_000_000  # They are all held in memory.

_ROWS_TO_GUESS_BY = 20
_LINE = re.compile(r":(\d+)")
_NO_QUESTION = "Choose the column that holds the questions."


class Row(NamedTuple):
    key: str  # lasts as long as the row's place and question do, whatever else is chosen
    line: int | None
    item: Item


@dataclass
class Reading:
    sheets: tuple[str, ...] = ()
    grid: Grid | None = None
    columns: list[str] = field(default_factory=list)
    parts: dict[str, str] = field(default_factory=dict)  # the column of each part that has one
    unsure: bool = False  # the names left the columns in doubt, so these are a guess
    rows: list[Row] = field(default_factory=list)
    problems: list[tuple[int | None, str]] = field(default_factory=list)  # by line
    error: str | None = None  # why there are no rows

    def add(self, placed: Iterable[tuple[str, Item | str]]) -> None:
        characters = 0
        for number, (place, item) in enumerate(placed):
            if number == MAX_ROWS:
                raise DataError(f"This has over {MAX_ROWS:,} rows. Split it into several uploads.")
            line = int(found[1]) if self.grid and (found := _LINE.match(place)) else None
            if isinstance(item, str):
                where = "" if line else _LINE.sub(r"Line \1", place, 1).lstrip(": ") + ": "
                self.problems.append((line, storable(where + item)))
            else:
                texts = item.input, item.output, item.expected_output, str(item.metadata)
                if (characters := characters + sum(len(t or "") for t in texts)) > MAX_CHARACTERS:
                    raise DataError(
                        f"This has over {MAX_CHARACTERS:,} characters. "
                        "Split it into several uploads."
                    )
                key = sha256(f"{place}\0{item.input}".encode(errors="replace")).hexdigest()[:16]
                self.rows.append(Row(key, line, item))


def read(uploads: Uploads, upload: Upload, of_pack: Fields | None = None) -> Reading:
    """It is shared between callers, who must not change it. A pack's `fields` come first."""
    choices = upload.choices
    if upload.kind == "pages":
        return _pages(uploads.folder(upload), choices.split)
    columns = {part: name.strip() for part, name in choices.columns.items()}
    if of_pack:
        columns |= {part: name for part in PARTS if (name := getattr(of_pack, part))}
    metadata = tuple(of_pack.metadata.items()) if of_pack else ()
    return _table(uploads.paths(upload)[0], choices.sheet, tuple(columns.items()), metadata)


def forget() -> None:
    _pages.cache_clear()
    _table.cache_clear()


@lru_cache(1)
def _pages(folder: Path, split: Split) -> Reading:
    reading = Reading()
    try:
        reading.add((item.id, item) for item in read_pages(folder, split))
    except DataError as error:
        reading.rows, reading.error = [], str(error)
    return reading


@lru_cache(2)
def _table(
    path: Path,
    sheet: str,
    columns: tuple[tuple[str, str], ...],
    metadata: tuple[tuple[str, str], ...],
) -> Reading:
    def wanted(chosen: dict[str, str]) -> Wanted:
        fields = Fields(**{p: name for p, name in chosen.items() if name}, metadata=dict(metadata))
        return Wanted(fields, True, sheet, [part for part, name in chosen.items() if not name])

    reading, chosen = Reading(), dict(columns)
    try:
        with open_table(path, wanted(chosen)) as table:
            reading.sheets, reading.grid = table.sheets, table.grid
            reading.columns = [storable(name) for name in table.columns[:MAX_COLUMNS]]
            reading.parts = {part: name for part, name in chosen.items() if name}
            if not chosen and table.columns:
                top = list(islice(rows := iter(table.rows), _ROWS_TO_GUESS_BY))
                table = replace(table, rows=chain(top, rows))
                chosen = guess_columns(table, wanted({}), top)
                reading.unsure = bool(chosen)
            if chosen.get("input") == "":
                raise DataError(_NO_QUESTION)
            if table.columns:
                reading.parts = wanted(chosen).layout(str(path), table).parts
            reading.add(placed_items(str(path), table, wanted(chosen)))
    except DataError as error:
        reading.rows, reading.error = [], str(error)
    return reading
