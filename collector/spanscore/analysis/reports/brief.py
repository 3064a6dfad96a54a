"""The part of a report that a terminal or a pull request has room for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spanscore.analysis.reports.blocks import Block, Chart, Details, Findings, Heading, Table


def without(blocks: Iterable[Block], *kinds: type) -> Iterator[Block]:
    """Also leaves out the headings that then have nothing under them."""
    heading = None
    for block in blocks:
        if isinstance(block, Heading):
            heading = block
        elif not isinstance(block, kinds):
            yield from (heading, block) if heading else (block,)
            heading = None


def in_brief(blocks: Iterable[Block], most: int) -> Iterator[Block]:
    """No charts or details, and at most so many rows in a table or list."""
    for block in without(blocks, Chart, Details):
        match block:
            case Table(rows=rows) if len(rows) > most:
                yield replace(block, rows=rows[:most], more=block.more + len(rows) - most)
            case Findings(findings, more) if len(findings) > most:
                yield Findings(findings[:most], more + len(findings) - most)
            case _:
                yield block
