"""A report's blocks in a terminal."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Conclusion,
    Findings,
    Heading,
    Passage,
    Report,
    Scorecard,
    Table,
    Text,
)
from spanscore.analysis.reports.brief import in_brief
from spanscore.analysis.reports.text import and_more, lines, one_line
from spanscore.cli.terminal import coloured, counted

_MOST_ROWS = 40
_LONGEST_CELL = 300
_LONGEST_REASON = 600
_NARROWEST_COLUMN = 16
_NARROWEST_PROSE = 10
_LONGEST_ID = 32
_WIDTH_OF_A_LOG = 120
_GAP = "  "
_INDENT = " " * 8


def print_report(report: Report) -> None:
    print(one_line(": ".join(filter(None, (report.title, report.subtitle)))))
    previous = None
    for block in in_brief(report.blocks, _MOST_ROWS):
        if shown := list(_lines(block)):
            print(*([] if isinstance(previous, Heading) else [""]), *shown, sep="\n")
            previous = block


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text):
            yield coloured(one_line(text), "heading")
        case Text(text, warning):
            yield coloured(one_line(text), "skipped" if warning else None)
        case Conclusion(word, tone, reasons):
            first, *others = [one_line(reason) for reason in reasons] or [""]
            yield f"{coloured(one_line(word), tone)}{_GAP}{first}".rstrip()
            yield from (" " * cell_len(one_line(word)) + _GAP + reason for reason in others)
        case Scorecard(figures):
            rows = [(one.name, Cell(one.value, one.tone), one.note) for one in figures]
            yield from _table(Table((), rows)) if rows else ()
        case Table():
            yield from _table(block)
        case Findings(findings):
            for one in findings:
                word = coloured(f"{one_line(one.word):7}", one.tone)
                yield f"{word} {one_line(one.subject, _LONGEST_CELL)}"
                if one.reason:
                    yield _INDENT + one_line(one.reason, _LONGEST_REASON)
        case Passage(name, text):
            yield one_line(name)
            yield from (f"{_GAP}{line}".rstrip() for line in lines(text).split("\n"))
    if isinstance(block, Table | Findings) and block.more:
        yield and_more(block.more)


def _table(table: Table) -> Iterator[str]:
    """Long text is wrapped to fit, and the columns that still have no room are left out."""
    cells = [
        [Cell(one) if isinstance(one, str) else one for one in row]
        for row in filter(None, (table.header, *table.rows))
    ]
    rows = [[cell._replace(text=one_line(cell.text, _LONGEST_CELL)) for cell in r] for r in cells]
    columns = list(zip_longest(*rows, fillvalue=Cell("")))
    widths = _fitted([[cell.text for cell in column] for column in columns])

    def padded(column: int, text: str, cell: Cell) -> str:
        padding, text = " " * (widths[column] - cell_len(text)), coloured(text, cell.tone)
        return padding + text if column in table.numeric else text + padding

    for number, row in enumerate(rows):
        wrapped = [_wrapped(cell.text, width) for cell, width in zip(row, widths, strict=False)]
        for line in zip_longest(*wrapped, fillvalue=""):
            yield _GAP.join(padded(n, text, row[n]) for n, text in enumerate(line)).rstrip()
        if table.header and not number:
            yield _GAP.join("─" * width for width in widths)
    if hidden := len(columns) - len(widths):
        yield f"No room for {counted(hidden, 'more column')}: use --report FILE."


def _fitted(columns: list[list[str]]) -> list[int]:
    """Words that may be ids, and so get copied, are the last to be broken."""
    widths = [max(map(cell_len, column)) for column in columns]
    words = [max(map(cell_len, " ".join(column).split(" "))) for column in columns]
    least = [word if word <= _LONGEST_ID else _NARROWEST_COLUMN for word in words]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_OF_A_LOG

    def total(some: Sequence[int]) -> int:
        return sum(some) + len(_GAP) * (len(some) - 1)

    def capped_at(cap: int) -> list[int]:
        return [min(width, max(cap, word)) for width, word in zip(widths, least, strict=True)]

    for limit in (room, max(room, _WIDTH_OF_A_LOG)):
        for cap in range(max(widths, default=0), _NARROWEST_PROSE - 1, -1):
            if total(capped := capped_at(cap)) <= limit:
                return capped
    capped = [min(width, _NARROWEST_COLUMN) for width in widths]
    while total(capped) > max(room, _WIDTH_OF_A_LOG):
        capped.pop()
    return capped


def _wrapped(text: str, width: int) -> list[str]:
    wrapped: list[str] = []
    for word in text.split(" "):
        if wrapped and cell_len(f"{wrapped[-1]} {word}") <= width:
            wrapped[-1] += f" {word}"
        else:
            wrapped += chop_cells(word, max(width, 1)) or [""]
    return wrapped
