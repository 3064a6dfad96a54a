"""Is the new run no worse than the old by more than a margin?"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from spanscore.stats.differences import Difference, Paired, rate_difference, rate_sample
from spanscore.stats.distributions import NORMAL, Z_95
from spanscore.stats.intervals import standard_error
from spanscore.stats.significance import holm

_POWER = 0.8

# The chance that each end of a 95% interval misses.
_LEVEL = 0.025


class MarginTest(NamedTuple):
    """`holds` is True if the stage is within the margin, False if beyond it, and None if unsure.

    Where it is None, `more_items` says about how many more items like these would show that the
    margin holds, unless no number would, as when the observed loss reaches the margin.
    """

    holds: bool | None
    difference: Difference | None
    more_items: int | None


def within_margin(stages: Mapping[str, Paired], margin: float) -> dict[str, MarginTest]:
    """Tests each stage's change in pass rate against -margin, by the interval of `paired_rates`.

    A stage holds if its interval lies above -margin. That needs no correction across stages: a
    gate passes only if all hold, so it passes wrongly no more often than its one bad stage does
    (the intersection-union test, Berger 1982).

    A stage fails if its interval lies below -margin, and still does so after Holm's correction.
    One failure fails the gate, so without it each sound stage would add a chance of false alarm.
    """
    if not 0 <= margin <= 1:
        raise ValueError(f"a margin is a share of the items, between 0 and 1, not {margin}")
    tests = dict.fromkeys(stages, MarginTest(None, None, None))
    samples = {name: rate_sample(paired) for name, paired in stages.items() if paired.differences}
    p_worse = holm([NORMAL.cdf(sample.z(-margin)) for sample in samples.values()])
    for (name, sample), p in zip(samples.items(), p_worse, strict=True):
        difference = rate_difference(sample)
        low, high = difference.ci95 or (-math.inf, math.inf)
        if low > -margin:
            tests[name] = MarginTest(True, difference, None)
        elif high < -margin and p < _LEVEL:
            tests[name] = MarginTest(False, difference, None)
        else:
            z = sample.z_for_planning(-margin)
            more = _more_items(stages[name], difference.value + margin, z) if z > 0 else None
            tests[name] = MarginTest(None, difference, more)
    return tests


def _more_items(paired: Paired, room: float, z: float) -> int:
    """How many more items would let a fresh run of them all hold four times in five.

    This is the sample size of Nam (1997): the variance at the margin, which `z` carries, sets the
    bar, and the observed variance says how far a run may fall short of it. The usual formula has
    the observed variance alone, and would ask for no items where none changed.
    """
    error = standard_error(*paired) or 0.0
    growth = (Z_95 / z + NORMAL.inv_cdf(_POWER) * error / room) ** 2
    return max(1, math.ceil(len(paired.differences) * (growth - 1)))
