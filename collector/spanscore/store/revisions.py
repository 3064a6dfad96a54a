"""Saying in SQL where a few traces' rows lie, so that the history between them is not read."""

from collections.abc import Iterable
from itertools import pairwise

Revisions = tuple[int, int]  # the first and the last

_LEAST_GAP = 60 * 10**6  # a lake's revisions are microseconds; a file's jump when it is opened
_MOST_RANGES = 16


def ranges_of(revisions: Iterable[int]) -> list[Revisions]:
    """A few that hold them all, with the widest gaps left out."""
    if not (ordered := sorted(set(revisions))):
        return []
    gaps = [(last, first) for last, first in pairwise(ordered) if first - last > _LEAST_GAP]
    gaps = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[: _MOST_RANGES - 1])
    ends = [ordered[0], *(end for gap in gaps for end in gap), ordered[-1]]
    return list(zip(ends[::2], ends[1::2], strict=True))


def near(column: str, revisions: Iterable[int]) -> str:
    """A condition that holds for these revisions, of which there is at least one."""
    ranges = ranges_of(revisions)
    overall = f"{column} BETWEEN {ranges[0][0]:d} AND {ranges[-1][1]:d}"
    each = " OR ".join(f"{column} BETWEEN {first:d} AND {last:d}" for first, last in ranges)
    return f"{overall} AND ({each})" if len(ranges) > 1 else overall
