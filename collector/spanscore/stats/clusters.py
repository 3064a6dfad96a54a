"""Values that vary together: the turns of a session, or the repeats of an item."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from spanscore.stats.describe import mean


class Spread(NamedTuple):
    """How far a mean may be off: its standard error, and that error's degrees of freedom."""

    error: float
    degrees: float


def sums_and_sizes(
    values: Sequence[float], clusters: Sequence[Hashable] | None
) -> tuple[Sequence[float], Sequence[int]]:
    """With no clusters, each value is a cluster of its own."""
    if clusters is None:
        return values, [1] * len(values)
    sums: dict[Hashable, float] = defaultdict(float)
    sizes: dict[Hashable, int] = defaultdict(int)
    for value, cluster in zip(values, clusters, strict=True):
        sums[cluster] += value
        sizes[cluster] += 1
    return list(sums.values()), list(sizes.values())


def spread(values: Sequence[float], clusters: Sequence[Hashable] | None) -> Spread | None:
    """The clustered standard error of Miller (2024), or None with fewer than two clusters.

    Unlike the paper, and like statsmodels, it multiplies the variance by C / (C - 1) for C
    clusters. The degrees of freedom count clusters as Kish (1965) does, (Σn)² / Σn², since a few
    large ones carry a mean however many small ones there are. With equal sizes they are C - 1.
    """
    centre, total = mean(values), len(values)
    if centre is None:
        return None
    # Dividing first keeps the sums of huge scores finite.
    shares, sizes = sums_and_sizes([value / total - centre / total for value in values], clusters)
    if len(sizes) < 2:
        return None
    return Spread(
        error=math.hypot(*shares) * math.sqrt(len(sizes) / (len(sizes) - 1)),
        degrees=max(1, total**2 / sum(size * size for size in sizes) - 1),
    )
