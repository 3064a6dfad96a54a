"""Reports' blocks within a page, which links to /static/blocks.css."""

from collections.abc import Iterable

from markupsafe import Markup

from spanscore.analysis.reports.blocks import Block, Text
from spanscore.analysis.reports.page import blocks_as_html
from spanscore.web.links import url_of


def as_html(blocks: Iterable[Block]) -> Markup:
    shown = [block for block in blocks if not (isinstance(block, Text) and block.hint)]
    return blocks_as_html(shown, url_of)
