"""Confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import NormalDist

from spanscore.stats.describe import mean

Z_95 = NormalDist().inv_cdf(0.975)


def wilson(successes: int, total: int) -> tuple[float, float] | None:
    """The 95% score interval for a proportion (Wilson 1927), or None with no data.

    Unlike the normal interval it keeps its width at 0% and 100%. It takes the trials to be
    independent, so it is too narrow for spans of one trace or turns of one session.
    """
    if total == 0:
        return None
    return _score_interval(successes / total, total, Z_95)


def clustered_wilson(clusters: Iterable[tuple[float, int]]) -> tuple[float, float] | None:
    """Wilson's interval for trials that come in clusters of (successes, total)."""
    counts = [(successes, size) for successes, size in clusters if size]
    total = sum(size for _, size in counts)
    if not counts or len(counts) == 1 < total:
        return None
    rate = math.fsum(successes for successes, _ in counts) / total
    if len(counts) == total:
        return _score_interval(rate, total, Z_95)
    variance = _variance_of_mean([successes - size * rate for successes, size in counts], total)
    if rate in (0, 1):
        return _score_interval(rate, total**2 / sum(size**2 for _, size in counts), Z_95)
    effective = min(total, rate * (1 - rate) / variance) if variance else total
    return _score_interval(rate, effective, t_95(len(counts) - 1))


def standard_error(
    values: Sequence[float], clusters: Sequence[Hashable] | None = None
) -> float | None:
    """The standard error of the mean (Miller 2024), or None with fewer than two clusters."""
    centre = mean(values)
    if centre is None:
        return None
    totals = cluster_totals(values, clusters)
    if len(totals) < 2:
        return None
    return math.sqrt(
        _variance_of_mean([sum_ - size * centre for sum_, size in totals], len(values))
    )


def mean_interval(
    values: Sequence[float], clusters: Sequence[Hashable] | None = None
) -> tuple[float, float] | None:
    """Student's 95% interval for the mean."""
    centre, error = mean(values), standard_error(values, clusters)
    if centre is None or error is None:
        return None
    reach = error * t_95(len(values if clusters is None else set(clusters)) - 1)
    return centre - reach, centre + reach


def cluster_totals(
    values: Sequence[float], clusters: Sequence[Hashable] | None
) -> list[tuple[float, int]]:
    """The sum and the size of each cluster. With no clusters, each value is its own."""
    if clusters is None:
        return [(value, 1) for value in values]
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    return [(math.fsum(group), len(group)) for group in members.values()]


def t_95(degrees: float) -> float:
    from scipy.special import stdtrit  # Slow to load, and most commands never need it.

    return float(stdtrit(degrees, 0.975))


def _variance_of_mean(residuals: Sequence[float], total: int) -> float:
    return (math.hypot(*residuals) / total) ** 2 * len(residuals) / (len(residuals) - 1)


def _score_interval(rate: float, total: float, critical: float) -> tuple[float, float]:
    pull = critical**2 / total
    centre = (rate + pull / 2) / (1 + pull)
    reach = critical * math.sqrt((rate * (1 - rate) + pull / 4) / total) / (1 + pull)
    return 0.0 if rate == 0 else centre - reach, 1.0 if rate == 1 else centre + reach
