"""Differences between two runs, new minus old, with 95% intervals."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from spanscore.stats.describe import mean
from spanscore.stats.intervals import cluster_totals, clustered_wilson, mean_interval


class Difference(NamedTuple):
    value: float
    ci95: tuple[float, float] | None


class Paired(NamedTuple):
    differences: Sequence[float]
    clusters: Sequence[Hashable] | None = None


def paired_rates(paired: Paired) -> Difference | None:
    from spanscore.stats.bounded import BoundedMean

    if not paired.differences:
        return None
    sample = BoundedMean(cluster_totals(*paired))
    return Difference(sample.value, sample.interval())


def paired_means(paired: Paired) -> Difference | None:
    value = mean(paired.differences)
    return None if value is None else Difference(value, mean_interval(*paired))


def unpaired_rates(
    old: Sequence[tuple[float, int]], new: Sequence[tuple[float, int]]
) -> Difference | None:
    return _subtract(_rate(old), clustered_wilson(old), _rate(new), clustered_wilson(new))


def unpaired_means(
    old: Sequence[float],
    new: Sequence[float],
    old_clusters: Sequence[Hashable] | None = None,
    new_clusters: Sequence[Hashable] | None = None,
) -> Difference | None:
    return _subtract(
        mean(old), mean_interval(old, old_clusters), mean(new), mean_interval(new, new_clusters)
    )


def _rate(clusters: Sequence[tuple[float, int]]) -> float | None:
    total = sum(size for _, size in clusters)
    return math.fsum(successes for successes, _ in clusters) / total if total else None


def _subtract(
    old: float | None,
    around_old: tuple[float, float] | None,
    new: float | None,
    around_new: tuple[float, float] | None,
) -> Difference | None:
    if old is None or new is None:
        return None
    value = new - old
    if around_old is None or around_new is None:
        return Difference(value, None)
    below = math.hypot(new - around_new[0], around_old[1] - old)
    above = math.hypot(around_new[1] - new, old - around_old[0])
    return Difference(value, (value - below, value + above))
