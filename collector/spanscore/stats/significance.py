"""Significance tests. SciPy loads on first use."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class McNemar(NamedTuple):
    """Three p-values: exact for "more broke", exact for "either way", and the chi-square's."""

    one_sided: float
    two_sided: float
    chi_square: float


def mcnemar(broken: int, fixed: int) -> McNemar:
    """Whether independent items broke more often than they were fixed (McNemar 1947).

    The chi-square has Edwards's (1948) continuity correction. Unlike his formula it stops at zero,
    so equal counts give 1.
    """
    if broken + fixed == 0:
        return McNemar(1.0, 1.0, 1.0)
    corrected = max(0, abs(broken - fixed) - 1)
    return McNemar(
        one_sided=_heads_at_least(broken, tails=fixed),
        two_sided=min(1.0, 2 * _heads_at_least(max(broken, fixed), tails=min(broken, fixed))),
        chi_square=math.erfc(corrected / math.sqrt(2 * (broken + fixed))),
    )


def _heads_at_least(heads: int, tails: int) -> float:
    from scipy.special import betainc

    return float(betainc(heads, tails + 1, 0.5)) if heads else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, in their order, adjusted for being tested together (Holm 1979)."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[place] * (len(p_values) - rank))
        adjusted[place] = min(1.0, highest)
    return adjusted


def fisher_greater(a: int, b: int, c: int, d: int) -> float:
    """The one-sided exact p that the share a / (a + b) exceeds c / (c + d) (Fisher 1935)."""
    import numpy as np
    from scipy.special import gammaln  # scipy.stats, which has this test, loads far more slowly.

    # Every table with the same totals, by how much it moves into the first cell.
    moved = np.arange(-min(a, d), min(b, c) + 1)
    logs = -sum(gammaln(cell + 1) for cell in (a + moved, b - moved, c - moved, d + moved))
    chances = np.exp(logs - np.max(logs))
    return min(1.0, float(chances[moved >= 0].sum() / chances.sum()))
