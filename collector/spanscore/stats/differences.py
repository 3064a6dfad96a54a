"""Differences between two runs, new minus old, with 95% intervals.

Each function gives None with no data, and no interval where one cluster holds all of it.
"""

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spanscore.stats.clusters import Spread, spread, sums_and_sizes
from spanscore.stats.describe import mean
from spanscore.stats.intervals import clustered_wilson, mean_interval, student

if TYPE_CHECKING:
    from spanscore.stats.bounded import BoundedMean


class Difference(NamedTuple):
    value: float
    ci95: tuple[float, float] | None


class Paired(NamedTuple):
    """New minus old for each item, with its repeats averaged first, and each item's cluster."""

    differences: Sequence[float]
    clusters: Sequence[Hashable] | None = None


def paired_rates(paired: Paired) -> Difference | None:
    """The change in a pass rate on the same items. Each difference lies between -1 and 1.

    This is Tango's (1998) score interval, carried over to fractions and clusters as `bounded`
    describes, so it keeps its width when no item changed. Each end is moved out to the
    likelihood-ratio limit where that is wider.
    """
    return rate_difference(rate_sample(paired)) if paired.differences else None


def rate_sample(paired: Paired) -> "BoundedMean":
    from spanscore.stats.bounded import BoundedMean  # Loads NumPy.

    if not all(-1 <= difference <= 1 for difference in paired.differences):
        raise ValueError("a difference of pass rates must lie between -1 and 1")
    return BoundedMean(*sums_and_sizes(*paired), lowest=-1.0)


def rate_difference(sample: "BoundedMean") -> Difference:
    return Difference(
        sample.value, None if sample.clusters == 1 < sample.items else sample.interval()
    )


def paired_means(paired: Paired) -> Difference | None:
    """The change in a score, cost or latency on the same items (Miller 2024, with Student's t)."""
    value = mean(paired.differences)
    return None if value is None else Difference(value, mean_interval(*paired))


def unpaired_rates(
    old: Sequence[tuple[float, int]], new: Sequence[tuple[float, int]]
) -> Difference | None:
    """The change in a pass rate between separate samples, each in clusters of (successes, total).

    This is Newcombe's (1998) hybrid score interval, built from clustered Wilson intervals.
    """
    before, after = _rate(old), _rate(new)
    if before is None or after is None:
        return None
    value, around_old, around_new = after - before, clustered_wilson(old), clustered_wilson(new)
    if around_old is None or around_new is None:
        return Difference(value, None)
    below = math.hypot(after - around_new[0], around_old[1] - before)
    above = math.hypot(around_new[1] - after, before - around_old[0])
    return Difference(value, (value - below, value + above))


def unpaired_means(
    old: Sequence[float],
    new: Sequence[float],
    old_clusters: Sequence[Hashable] | None = None,
    new_clusters: Sequence[Hashable] | None = None,
) -> Difference | None:
    """The change in a mean between separate samples (Welch 1947, with clustered errors)."""
    before, after = mean(old), mean(new)
    if before is None or after is None:
        return None
    value, first, second = after - before, spread(old, old_clusters), spread(new, new_clusters)
    if first is None or second is None:
        return Difference(value, None)
    error = math.hypot(first.error, second.error)
    if error == 0:
        return Difference(value, (value, value))
    degrees = 1 / sum((side.error / error) ** 4 / side.degrees for side in (first, second))
    return Difference(value, student(value, Spread(error, degrees)))


def _rate(clusters: Sequence[tuple[float, int]]) -> float | None:
    total = sum(size for _, size in clusters)
    return math.fsum(successes for successes, _ in clusters) / total if total else None
