"""Fills the templates. What they make has no script and no `style` attribute."""

import base64
import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from spanscore.analysis.reports.blocks import Block, Cell, Heading, Link, Report
from spanscore.analysis.reports.page import charts
from spanscore.analysis.reports.text import and_more, lines, one_line

_HERE = Path(__file__).parent
BLOCKS_CSS = _HERE / "blocks.css"
# A report looks like the pages, whose colours and type are set in one place.
_STYLES = (_HERE.parents[2] / "web/static/base.css", BLOCKS_CSS, _HERE / "file.css")
_SHADES = 4


def blocks_as_html(blocks: Sequence[Block], href: Callable[[Link], str] | None = None) -> Markup:
    """With no `href` to give their addresses, links are plain text."""
    return Markup(_templates.get_template("blocks.html").render(top=blocks, href=href))


def style_sheet() -> Markup:
    """All the CSS that a file of its own needs."""
    return Markup("\n".join(path.read_text("utf-8") for path in _STYLES))


def as_html(report: Report) -> str:
    style = style_sheet()
    return _templates.get_template("file.html").render(
        report=report,
        blocks=blocks_as_html(report.blocks),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _sections(blocks: Sequence[Block]) -> list[list[Block]]:
    """What comes before any heading, and then each heading with what is under it."""
    sections: list[list[Block]] = [[]]
    for block in blocks:
        if isinstance(block, Heading):
            sections.append([])
        sections[-1].append(block)
    return sections


def _shade(heat: float) -> int:
    return round(max(-1, min(1, heat)) * _SHADES) if math.isfinite(heat) else 0


def printable(value: Any) -> Any:
    """For a template's `finalize`: text with its control codes spelled out."""
    return lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=FileSystemLoader(_HERE),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=printable,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    kind=lambda block: type(block).__name__,
    cell=lambda cell: Cell(cell) if isinstance(cell, str) else cell,
    sections=_sections,
    shade=_shade,
    and_more=and_more,
    one_line=one_line,
    drawn=charts.drawn,
)
