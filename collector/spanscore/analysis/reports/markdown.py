"""Blocks as GitHub's Markdown, in which users' text stays text."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import assert_never

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Conclusion,
    Details,
    Findings,
    Heading,
    Passage,
    Report,
    Scorecard,
    Table,
    Text,
)
from spanscore.analysis.reports.brief import without
from spanscore.analysis.reports.text import and_more, lines, one_line

_SIGNS = {"passed": "✅", "failed": "❌", "error": "⚠️", "skipped": "➖"}

_PIECE = re.compile(r"[^\s|`\\]+|[|`\\]")
# GitHub finds mentions, references, addresses and emoji after it has read the escapes, and
# passes over them only in code.
_LIVE = re.compile(r"@\w|#\d|gh-\d|://|www\.|(?<!\w):[\w+-]{1,50}:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#]|\$(?!\d)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=](?![\d$])))")


def as_markdown(report: Report) -> str:
    parts = [f"# {escaped(report.title)}", _paragraph(report.subtitle)]
    return "\n\n".join(filter(None, [*parts, blocks_as_markdown(report.blocks)])) + "\n"


def blocks_as_markdown(blocks: Iterable[Block], level: int = 2) -> str:
    return "\n\n".join(filter(None, (_block(block, level) for block in without(blocks, Chart))))


def escaped(text: str) -> str:
    """On one line, for a heading, a cell or the middle of a paragraph."""

    def piece(match: re.Match[str]) -> str:
        return f"`{match[0]}`" if _LIVE.search(match[0]) else _MARKUP.sub(r"\\\g<0>", match[0])

    return _PIECE.sub(piece, one_line(text))


def _paragraph(text: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\", escaped(text))


def _strong(text: str) -> str:
    return f"**{inner}**" if (inner := escaped(text)) else ""


def _block(block: Block, level: int) -> str:
    match block:
        case Heading(text):
            return f"{'#' * min(level, 6)} {escaped(text)}"
        case Text(text, warning):
            return f"> {_SIGNS['error']} {escaped(text)}" if warning else _paragraph(text)
        case Conclusion(word, tone, reasons):
            listed = "".join(f"\n- {_paragraph(reason)}" for reason in reasons)
            return f"{_SIGNS[tone]} {_strong(word)}\n{listed}".rstrip()
        case Scorecard(figures):
            cells = [f"{_strong(one.value)} {escaped(one.note)}".strip() for one in figures]
            return _grid([one.name for one in figures], [cells], ()) if figures else ""
        case Table(header, rows, numeric, more):
            return _grid(header, [list(map(_cell, row)) for row in rows], numeric) + _rest(more)
        case Findings(findings, more):
            return "\n".join(
                f"- {_SIGNS[one.tone]} {escaped(one.word)} {_strong(one.subject)}"
                + (f": {escaped(one.reason)}" if one.reason else "")
                for one in findings
            ) + _rest(more)
        case Passage(name, text):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{_strong(name)}\n\n{fence}text\n{lines(text)}\n{fence}"
        case Details(title, blocks, tone):
            sign = f"{_SIGNS[tone]} " if tone else ""
            summary = f"<summary>{sign}<code>{html.escape(one_line(title))}</code></summary>"
            return f"<details>{summary}\n\n{blocks_as_markdown(blocks, level + 1)}\n\n</details>"
        case Chart():
            return ""
    assert_never(block)


def _cell(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return escaped(cell)
    return _strong(cell.text) if cell.tone in ("failed", "error") else escaped(cell.text)


def _grid(header: Sequence[str], rows: list[list[str]], numeric: Sequence[int]) -> str:
    header = header or [""] * max(map(len, rows), default=1)
    rule = ["--:" if column in numeric else ":--" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (map(escaped, header), rule, *rows))


def _rest(more: int) -> str:
    return f"\n\n{and_more(more)}" if more else ""
