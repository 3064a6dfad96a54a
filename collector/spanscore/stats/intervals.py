"""Confidence intervals for one rate or mean. Every process imports this, so NumPy loads late."""

import math
from collections.abc import Hashable, Iterable, Sequence

from spanscore.stats.clusters import Spread, spread
from spanscore.stats.describe import mean
from spanscore.stats.distributions import Z_95, t_95


def wilson(successes: float, total: int) -> tuple[float, float] | None:
    """The 95% score interval for a proportion (Wilson 1927), or None with no data.

    Unlike the normal interval it keeps its width at 0% and 100%. It takes the trials to be
    independent, so it is too narrow for spans of one trace or turns of one session.
    """
    if total == 0:
        return None
    rate, pull = successes / total, Z_95**2 / total
    centre = (rate + pull / 2) / (1 + pull)
    reach = Z_95 * math.sqrt((rate * (1 - rate) + pull / 4) / total) / (1 + pull)
    return (
        0.0 if successes == 0 else centre - reach,
        1.0 if successes == total else centre + reach,
    )


def clustered_wilson(clusters: Iterable[tuple[float, int]]) -> tuple[float, float] | None:
    """Wilson's interval for trials in clusters of (successes, total).

    It is `wilson` when each cluster is one trial, and None for one cluster of several. Inspect's
    `ci_wilson` takes an effective sample size from the observed variance, which counts ten items
    with 99 passes in 100 repeats as 99 trials. This inverts the score test of `bounded`, which
    allows for a whole cluster failing although none was seen to.
    """
    sums, sizes = [], []
    for successes, size in clusters:
        if not 0 <= successes <= size:
            raise ValueError(f"a cluster of {size} trials cannot have {successes} successes")
        if size:
            sums.append(successes)
            sizes.append(size)
    if sum(sizes) == len(sizes):
        return wilson(math.fsum(sums), len(sizes))
    if len(sizes) == 1:
        return None
    from spanscore.stats.bounded import BoundedMean

    return BoundedMean(sums, sizes, lowest=0.0).score_interval()


def standard_error(
    values: Sequence[float], clusters: Sequence[Hashable] | None = None
) -> float | None:
    """The standard error of the mean, as `clusters.spread` gives it: s / √n with no clusters."""
    found = spread(values, clusters)
    return None if found is None else found.error


def mean_interval(
    values: Sequence[float], clusters: Sequence[Hashable] | None = None
) -> tuple[float, float] | None:
    """The 95% interval for a mean (Student 1908), or None with fewer than two clusters.

    Unbounded values give no hint of what was not seen, so equal values give it no width.
    """
    centre, found = mean(values), spread(values, clusters)
    return None if centre is None or found is None else student(centre, found)


def student(centre: float, around: Spread) -> tuple[float, float] | None:
    """Student's 95% interval, or None if it is too wide for a float."""
    reach = around.error * t_95(around.degrees)
    return (centre - reach, centre + reach) if math.isfinite(abs(centre) + reach) else None
