"""Blocks as HTML, for a file of their own or for a page that has `blocks.css`."""

from spanscore.analysis.reports.page.rendering import (
    BLOCKS_CSS,
    as_html,
    blocks_as_html,
    printable,
    style_sheet,
)

__all__ = ["BLOCKS_CSS", "as_html", "blocks_as_html", "printable", "style_sheet"]
