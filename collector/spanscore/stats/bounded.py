"""Tests of the mean of values that lie between -1 and 1."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.optimize import brentq

from spanscore.stats.intervals import Z_95


class BoundedMean:
    def __init__(self, clusters: Iterable[tuple[float, int]]) -> None:
        tally = Counter(clusters)
        self.sums, self.sizes = np.array(list(tally), dtype=float).T
        self.counts = np.array(list(tally.values()), dtype=float)
        self.items = float((self.counts * self.sizes).sum())
        self.value = float((self.counts * self.sums).sum()) / self.items

    def z(self, null: float) -> float:
        side = math.copysign(1, self.value - null)
        gap = abs(self.value - null) * self.items
        if gap < 1e-9:
            return 0.0
        if 1 + side * null < 1e-12:
            return side * 40
        residuals = side * (self.sums - self.sizes * null) / (self.sizes.max() * (1 + side * null))
        gap = float((self.counts * residuals).sum())

        def slope(tilt: float) -> float:
            return float((self.counts * residuals / (1 + tilt * residuals)).sum())

        tilt = 1 - 1e-12
        if slope(tilt) < 0:
            tilt = brentq(slope, 0, tilt)
        ratio = 2 * float((self.counts * np.log1p(tilt * residuals)).sum())
        return side * math.sqrt(max(0, min(tilt * gap, ratio)))

    def interval(self) -> tuple[float, float]:
        low = -1.0 if self.value < -1 + 1e-9 else brentq(lambda x: self.z(x) - Z_95, -1, self.value)
        high = 1.0 if self.value > 1 - 1e-9 else brentq(lambda x: self.z(x) + Z_95, self.value, 1)
        return low, high
