"""Tests and intervals for the mean of bounded values that come in clusters.

A sample's own variance misleads when the event that matters is rare: thirty items that did not
change have no variance, yet a system that breaks one item in twenty gives that sample 21% of the
time. So each hypothesis is judged by the likeliest distribution under which it is true. That
distribution reweights the clusters that were seen, as empirical likelihood does (Owen 1988), and,
departing from it, may also give weight to one that was not: a large one, with every value at the
bound. The score statistic is then Wilson's (1927) for values of 0 and 1, and Tango's (1998) for
values of -1, 0 and 1.
"""

import heapq
import math
from collections.abc import Callable, Sequence

import numpy as np

from spanscore.stats.distributions import Z_95

# Means closer than this differ by rounding alone.
TOLERANCE = 1e-12


class BoundedMean:
    """The mean of values from `lowest` to 1, given each cluster's sum and size."""

    def __init__(self, sums: Sequence[float], sizes: Sequence[int], lowest: float) -> None:
        # Equal clusters are kept once. NumPy sorts complex numbers much faster than rows.
        kinds, self._counts = np.unique(np.array(sums) + 1j * np.array(sizes), return_counts=True)
        self._sums, self._sizes = kinds.real.copy(), kinds.imag.copy()
        self._lowest, self._unseen_size = lowest, _unseen_size(sizes)
        self.items, self.clusters = sum(sizes), len(sizes)
        self.value = math.fsum(sums) / self.items

    def z(self, null: float) -> float:
        """How many standard errors the mean lies above `null`.

        It is the weaker of the score and likelihood-ratio statistics. On skewed data each
        overstates the evidence in one tail, and they do so in opposite tails.
        """
        return min(self._statistics(null, self._unseen_size), key=abs)

    def z_for_planning(self, null: float) -> float:
        """`z`, allowing that a larger sample would have several clusters like the largest."""
        return min(self._statistics(null, self._sizes.max()), key=abs)

    def interval(self) -> tuple[float, float]:
        """The means that `z` does not reject at 95%."""
        return self._invert(self.z)

    def score_interval(self) -> tuple[float, float]:
        """The means that the score statistic alone does not reject at 95%."""
        return self._invert(lambda null: self._statistics(null, self._unseen_size)[0])

    def _invert(self, statistic: Callable[[float], float]) -> tuple[float, float]:
        def excess(null: float) -> float:
            return math.atan(abs(statistic(null))) - math.atan(Z_95)  # Finite at the bounds.

        low, high = (
            bound if abs(self.value - bound) <= TOLERANCE else _root(excess, self.value, bound)
            for bound in (self._lowest, 1.0)
        )
        return low, high

    def _statistics(self, null: float, unseen_size: float) -> tuple[float, float]:
        """The signed roots of the score and likelihood-ratio statistics."""
        if abs(self.value - null) <= TOLERANCE:
            return 0.0, 0.0
        side, bound = (1, self._lowest) if self.value > null else (-1, 1.0)
        if side * (null - bound) <= 0:
            return side * math.inf, side * math.inf
        # In these units the residuals add up to more than 0, and the worst, seen or not, is -1.
        residuals = side * (self._sums - self._sizes * null)
        residuals /= max(unseen_size * abs(null - bound), -residuals.min())
        weighted, least = self._counts * residuals, min(0.0, residuals.min())

        def slope(tilt: float) -> float:
            # The last factor cancels the nearest pole, which would slow the search.
            return float((weighted / (1 + tilt * residuals)).sum() * (1 + tilt * least))

        # A cluster's weight is 1 / (1 + tilt * residual). At a tilt of 1, reweighting can do no
        # more, and the unseen cluster takes the rest.
        tilt = 1 - TOLERANCE
        if slope(tilt) < 0:
            tilt = _root(slope, 0.0, tilt)
        score = tilt * weighted.sum()
        ratio = 2 * (self._counts * np.log1p(tilt * residuals)).sum()
        return side * math.sqrt(max(0, score)), side * math.sqrt(max(0, ratio))


def _unseen_size(sizes: Sequence[int]) -> float:
    """How large to suppose the cluster that might have failed.

    If any cluster may fail, it is the size of the average item's cluster. If only large ones do, a
    loss as great as the three largest still takes three failures, on average, and none is seen
    less than 5% of the time. The very largest would be as safe, but needs far more items.
    """
    largest = heapq.nlargest(3, sizes)
    return max(sum(size * size for size in sizes) / sum(sizes), sum(largest) / len(largest))


def _root(function: Callable[[float], float], start: float, end: float) -> float:
    """Where a function changes sign, by the Illinois method (Dowell and Jarratt 1971).

    scipy.optimize takes several times longer to load than a whole comparison spends here.
    """
    at_start, at_end = function(start), function(end)
    while abs(end - start) > TOLERANCE and abs(at_end) > TOLERANCE:
        guess = end - at_end * (end - start) / (at_end - at_start)
        at_guess = function(guess)
        if (at_guess < 0) != (at_end < 0):
            start, at_start = end, at_end
        else:
            at_start /= 2
        end, at_end = guess, at_guess
    return end
