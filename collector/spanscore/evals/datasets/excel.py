"""Reads .xlsx workbooks."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from spanscore.errors import DataError
from spanscore.evals.datasets.columns import Wanted
from spanscore.evals.datasets.grids import Header, find_header, is_blank
from spanscore.evals.datasets.limits import (
    CELL_BYTES,
    HEADER_ROWS,
    MIB,
    WrittenOut,
    most_unpacked,
)
from spanscore.evals.datasets.merges import Merges
from spanscore.evals.datasets.number_formats import shown
from spanscore.evals.datasets.table import Grid, Row, Table

# Text that is too long for a cell ends in a note, and goes on along a row of this sheet.
LONG_TEXTS = "Long texts"
CONTINUED = f"… [continued in row {{}} of the sheet {LONG_TEXTS}]"
_CONTINUED = re.compile(re.escape(CONTINUED).replace(r"\{\}", "([0-9]{1,7})") + r"\Z")

_LAST_ROW = 2**24  # as in LibreOffice's largest sheets
_ANY_TAGS_UP_TO = 500_000
_TAGS_A_BYTE = 10
_BANNER = (
    "this is one merged cell, so it is taken for a heading or a note; remove it, or unmerge it"
)

# A row's number, and its cells or what is wrong with it.
_Line = tuple[int, list[str] | str]

log = logging.getLogger(__name__)


def read_workbook(path: Path, file: IO[bytes], wanted: Wanted) -> Table:
    """The sheet that is wanted, or else the first that has the columns."""
    workbook = _Workbook(path, file)
    if wanted.sheet in workbook.titles:
        table = _table(workbook, wanted.sheet, wanted)
    else:
        table = _first_with_columns(path, workbook, wanted)
    return replace(table, sheets=tuple(workbook.titles))


def _first_with_columns(path: Path, workbook: "_Workbook", wanted: Wanted) -> Table:
    near_misses: list[tuple[tuple[int, int], Table]] = []
    for number, title in enumerate(workbook.titles, 1):
        table = _table(workbook, title, wanted)
        known = wanted.recognised(table.columns)
        if wanted.is_met_by(table) and known:
            for later in workbook.titles[number:]:
                if wanted.recognised(_table(workbook, later, wanted).columns):
                    log.warning("%s: only the sheet %r is read, and not %r.", path, title, later)
            return table
        if table.columns:
            top = islice(workbook.lines(title), HEADER_ROWS)  # A cover sheet has fewer cells.
            size = sum(bool(cell) for _, cells in top if isinstance(cells, list) for cell in cells)
            near_misses.append(((len(known), size), table))
    return max(near_misses, key=lambda miss: miss[0], default=(0, Table([], [])))[1]


def _table(workbook: "_Workbook", title: str, wanted: Wanted) -> Table:
    lines = workbook.lines(title)
    top = list(islice(lines, HEADER_ROWS))
    if not top:
        return Table([], [])
    at = find_header([[] if isinstance(cells, str) else cells for _, cells in top], wanted)
    merges, (line, names) = workbook.merges(title), top[at]
    names = [] if isinstance(names, str) else names
    # In a header of two rows, "Question" fills both, beside "Assistants" over their names.
    for number, lower in top[at + 1 :]:
        if number <= merges.last_row(line) and isinstance(lower, list):
            names = [below or above for above, below in zip_longest(names, lower, fillvalue="")]
            at += 1
    header = Header(names)
    merged: dict[str, set[str]] = {}

    def rows() -> Iterator[Row]:
        written_out = workbook.written_out()
        for number, cells in chain(top[at + bool(header.columns) :], lines):
            place = f":{number}: sheet {title!r}"
            if isinstance(cells, str):
                yield place, cells
            elif above := merges.from_above(number, cells):
                width = max(len(cells), max(above) + 1)
                written_out.add(sum(map(len, above.values())) + width * CELL_BYTES)
                own = cells + [""] * (width - len(cells))
                merged[place] = {names[n].strip() for n in above if n < len(names)}
                yield place, header.name([cell or above.get(n, "") for n, cell in enumerate(own)])
            elif merges.is_banner(number, cells, names):
                yield place, _BANNER
            else:
                yield place, header.name(cells)

    grid = Grid(top[at][0], title)
    return Table(header.columns, rows(), all_text=True, grid=grid, merged=merged)


def _unescaped(text: str) -> str:
    """An escape such as _x000D_ stands for one UTF-16 unit, which may be half of a character."""
    if "_x" not in text:
        return text
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _excess(archive: zipfile.ZipFile, packed: int) -> str | None:
    """What a workbook unpacks to, if that is more than its size accounts for."""
    most, most_tags, tags = most_unpacked(packed), max(_ANY_TAGS_UP_TO, _TAGS_A_BYTE * packed), 0
    if sum(member.file_size for member in archive.infolist()) > most:
        return f"over {most // MIB} MiB"
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile  # The others are unpacked whole, whatever size they state.
        with archive.open(member) as part:
            while piece := part.read(MIB):
                if (tags := tags + piece.count(b"<")) > most_tags:
                    return f"over {most_tags:,} XML tags"
                if b"<!ENTITY" in piece and not member.filename.endswith(".svg"):
                    return "XML entities"
    return None


class _Workbook:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        with self._reading():
            self._size = file.seek(0, io.SEEK_END)
            if excess := _excess(zipfile.ZipFile(file), self._size):
                raise DataError(
                    f"{path}: unpacks to {excess}, too much for a workbook of its size; if you "
                    "trust it, save it as CSV"
                )
            self._values = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = sorted(self._values.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        self.titles = [sheet.title for sheet in sheets]

    def lines(self, title: str) -> Iterator[_Line]:
        """All the rows that are not blank."""
        formulas = self._formulas(title)
        for number, cells in self._rows(self._values, title):
            # A formula that was never calculated looks like an empty cell with a style.
            void = [
                n
                for n, cell in enumerate(cells)
                if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n"
            ]
            written = next((row for n, row in formulas if n == number), ()) if void else ()
            if uncalculated := [written[n] for n in void if written[n].data_type == "f"]:
                yield (
                    number,
                    f"{uncalculated[0].coordinate} is a formula with no saved value; "
                    "open the file in a spreadsheet program and save it again",
                )
            elif not is_blank(texts := [self._text(cell) for cell in cells]):
                yield number, texts

    def merges(self, title: str) -> Merges:
        sheet: Any = self._values[title]
        with self._reading(), sheet._get_source() as sheet_xml:
            return Merges(sheet_xml)

    def written_out(self) -> WrittenOut:
        return WrittenOut(self._path, self._size)

    def _text(self, cell: Any) -> str:
        if cell.value is None:
            return ""
        if not isinstance(cell.value, str):
            with self._reading():
                return shown(cell.value, cell.number_format or "General")
        text = _unescaped(cell.value)
        if text.endswith("]") and (note := _CONTINUED.search(text)):
            rest = self._long_texts.get(int(note[1]))
            return text[: note.start()] + rest if rest else text
        return text

    @cached_property
    def _long_texts(self) -> dict[int, str]:
        rows = self._rows(self._values, LONG_TEXTS) if LONG_TEXTS in self.titles else ()
        return {n: "".join(_unescaped(str(cell.value or "")) for cell in row) for n, row in rows}

    def _formulas(self, title: str) -> Iterator[tuple[int, Any]]:
        with self._reading():
            workbook = load_workbook(self._file, read_only=True, keep_links=False)
        yield from self._rows(workbook, title)

    def _rows(self, workbook: Any, title: str) -> Iterator[tuple[int, Any]]:
        sheet = workbook[title]
        sheet.reset_dimensions()  # Some programs state too small a size.
        rows = self._measured(sheet.iter_rows())
        while True:
            with self._reading():
                some = list(islice(rows, HEADER_ROWS))
            if not some:
                return
            yield from some

    def _measured(self, rows: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        """A text is kept once for all its cells, and the cells before a far one take no room."""
        written_out, headings = self.written_out(), 0
        for number, row in enumerate(rows, 1):
            if number > _LAST_ROW:
                raise ValueError("no sheet has so many rows")
            if row:
                size = sum(len(cell.value) for cell in row if isinstance(cell.value, str))
                headings = headings or size
                written_out.add(headings + size + len(row) * CELL_BYTES)
                yield number, row

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            # Its warnings are about styles and extensions that it would lose on saving.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                yield
        except DataError:
            raise
        except Exception as error:  # openpyxl lets through whatever a damaged part raises.
            raise DataError(
                f"{self._path}: this is not an .xlsx workbook, or it is damaged; "
                "save it again as .xlsx or CSV"
            ) from error
