"""Reads CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from statistics import multimode

from spanscore.errors import DataError
from spanscore.evals.datasets.columns import Wanted
from spanscore.evals.datasets.files import TextFile
from spanscore.evals.datasets.grids import Header, find_header, is_blank, likeness
from spanscore.evals.datasets.limits import HEADER_ROWS, MAX_ROW_BYTES, MIB, WrittenOut
from spanscore.evals.datasets.table import Grid, Row, Table
from spanscore.store.results import without_formula_guard

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r|\n|$)', re.IGNORECASE)
_FENCES = ("```", "```csv", "```tsv")  # as left by pasting from a chat
_MOST_RUNAWAY_QUOTES = 100

# The first and last line of a record, and its cells or what is wrong with it.
_Record = tuple[int, int, list[str] | str]


def read_delimited(file: TextFile, wanted: Wanted) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    hint = _EXCEL_HINT.match(file.head)
    separator, spaced = _dialect(file.head, hint[1] if hint else "".join(_SEPARATORS), wanted)
    records = _records(file, separator, spaced, skip=1 if hint else 0)
    top = list(islice(records, HEADER_ROWS))
    if not top:
        return Table([], [])
    at = find_header([[] if isinstance(cells, str) else cells for *_, cells in top], wanted)
    line, _, names = top[at]
    if isinstance(names, str):
        raise DataError(f"{file.path}:{line}: {names}")
    header = Header(names)
    widths = [len(cells) for *_, cells in top[at + 1 :] if isinstance(cells, list)]
    usual_width = min(multimode(widths), default=0)
    # In anyone else's file, an apostrophe before a formula is part of the text.
    guarded = wanted.is_our_export(header.columns, marked=file.encoding == "utf-8-sig")

    def misfit(cells: list[str]) -> str | None:
        # A surplus cell means a stray separator even if it is empty, unless most rows have one.
        if len(cells) == header.width:
            return "this repeats the header; remove it" if cells == names else None
        count = f"this row has {len(cells)} cell{'s' * (len(cells) > 1)}"
        count += f" and the header has {header.width}"
        name = _SEPARATORS.get(separator, repr(separator))
        if len(cells) < header.width:
            return f"{count}; add a {name} for each empty cell, and quote text of several lines"
        padding = len(cells) in (usual_width, len(names)) and is_blank(cells[header.width :])
        if padding or len(cells) == usual_width == len(names):
            return None
        return f"{count}; put double quotes around text that holds a {name}"

    def rows() -> Iterator[Row]:
        written_out, headings = WrittenOut(file.path, file.size), sum(map(len, header.columns))
        for first, last, cells in chain(top[at + 1 :], records):
            if isinstance(cells, str):
                yield f":{first}", cells
            elif len(names) == 1 and separator == "," and _is_one_text(cells):
                yield f":{first}", header.name([",".join(cells)])
            elif problem := misfit(cells):
                extent = f" (it runs to line {last}: is a quote unclosed?)" if last > first else ""
                yield f":{first}", problem + extent
            else:
                written_out.add(headings)
                kept = list(map(without_formula_guard, cells)) if guarded else cells
                yield f":{first}", header.name(kept)

    grid = Grid(line, separator=separator, spaced=spaced)
    return Table(header.columns, rows(), all_text=True, grid=grid)


def _is_one_text(cells: list[str]) -> bool:
    """Whether its commas are those of prose and figures, which a list of questions leaves bare."""
    return len(cells) > 1 and all(
        (after.startswith(" ") and after.strip()) or (before[-1:] + after[:1]).isdigit()
        for before, after in pairwise(cells)
    )


def records_in(file: TextFile, grid: Grid) -> Iterator[_Record]:
    """All of a file that has been read before: any title, the header and the rows."""
    return _records(file, grid.separator, grid.spaced, 1 if _EXCEL_HINT.match(file.head) else 0)


def _dialect(head: str, separators: str, wanted: Wanted) -> tuple[str, bool]:
    """The separator that gives the best header, and whether a space is typed after it."""

    def header(separator: str) -> tuple[tuple[float, ...], list[str]]:
        # Line by line, so that a stray quote in a title does not hide what follows.
        lines = (line for line in io.StringIO(head, newline="") if line.strip(' ",;|\t\r\n'))
        rows = [
            next(csv.reader([line], delimiter=separator)) for line in islice(lines, HEADER_ROWS)
        ]
        names = rows[find_header(rows, wanted)] if rows else []
        known, filled = likeness(names, wanted)
        # With no name to go by, "£1,250,000" must not outvote the separator that most rows have.
        return (known, 0 if known else _evenness(head, separator), filled), names

    headers = {separator: header(separator) for separator in separators}
    best = max(headers, key=lambda separator: headers[separator][0])
    later = [cell for cell in headers[best][1][1:] if cell]
    return best, bool(later) and all(cell.startswith(" ") for cell in later)


def _evenness(head: str, separator: str) -> float:
    """The share of the first records that it splits into the same number of cells."""
    records = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    widths = [len(cells) for cells in islice(filter(None, records), HEADER_ROWS)]
    return max((widths.count(width) / len(widths) for width in widths if width > 1), default=0)


def _records(file: TextFile, separator: str, spaced: bool, skip: int) -> Iterator[_Record]:
    """All that is not blank. After a bad quote, reading resumes on the next line."""
    lines = islice(file.lines(), skip, None)
    taken: list[str] = []
    put_back: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := put_back.popleft() if put_back else next(lines, ""):
            taken.append(line)
            yield line

    first, runaways = skip + 1, 0
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=spaced, strict=True
            ):
                if not is_blank(cells) and taken[0].rstrip() not in _FENCES:
                    yield first, first + len(taken) - 1, cells
                first += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            problem = _quote_problem(error, several_lines=len(taken) > 1)
        runaways += len(taken) > HEADER_ROWS and len(taken) > len(put_back)
        if runaways > _MOST_RUNAWAY_QUOTES:  # Each costs a pass over the lines that it swallowed.
            raise DataError(f"{file.path}:{first}: {problem}. Too many rows are like this to go on")
        yield first, first, problem
        put_back.extendleft(reversed(taken[1:]))
        first += 1
        taken.clear()


def _quote_problem(error: csv.Error, several_lines: bool) -> str:
    if "field limit" in str(error):
        return f"a cell is over {MAX_ROW_BYTES // MIB} MiB; shorten it, or close its quote"
    if several_lines or "end of data" in str(error):
        return 'a quote opens in this row and is not closed; close it, and write a " inside as ""'
    return 'text follows a closing quote; quote the whole cell, and write a " inside as ""'
