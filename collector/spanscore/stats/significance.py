"""Significance tests, and the size of a study."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from spanscore.stats.intervals import Z_95


class McNemar(NamedTuple):
    one_sided: float
    two_sided: float
    chi_square: float


def mcnemar(broken: int, fixed: int) -> McNemar:
    from scipy.special import bdtr

    changed = broken + fixed
    if changed == 0:
        return McNemar(1.0, 1.0, 1.0)
    return McNemar(
        one_sided=float(bdtr(fixed, changed, 0.5)),
        two_sided=min(1.0, 2 * float(bdtr(min(broken, fixed), changed, 0.5))),
        chi_square=math.erfc(max(abs(broken - fixed) - 1, 0) / math.sqrt(2 * changed)),
    )


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[place] * (len(p_values) - rank))
        adjusted[place] = min(1.0, highest)
    return adjusted


def items_needed(variance: float, difference: float, power: float = 0.8) -> int:
    return math.ceil((Z_95 + NormalDist().inv_cdf(power)) ** 2 * variance / difference**2)


def fisher_greater(a: int, b: int, c: int, d: int) -> float:
    from scipy.stats import hypergeom

    return float(hypergeom.sf(a - 1, a + b + c + d, a + b, a + c)) if a else 1.0
