"""Whether a feature goes with failing, among rows that are not all independent."""

import numpy as np
from numpy.typing import NDArray

from spanscore.stats.significance import fisher_greater, mcnemar

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]


class Sample:
    """Rows that are sorted by their cluster, and within it at random.

    Two exact tests each take so few rows of a cluster that it counts once. Between clusters,
    Fisher's takes one row. Within those that vary, McNemar's takes one with the feature and one
    without, which finds what makes the same item fail on some tries.
    """

    def __init__(self, clusters: Numbers, failed: Flags) -> None:
        self._clusters, self._failed = clusters, failed
        self._starts = _starts(clusters)

    def p_values(self, has: Flags) -> tuple[float, float]:
        """For the rows that have it failing more often, and for those that lack it."""
        one_has, one_failed = has[self._starts], self._failed[self._starts]
        a, b, c, d = (
            int(np.count_nonzero(side & outcome))
            for side in (one_has, ~one_has)
            for outcome in (one_failed, ~one_failed)
        )
        between = fisher_greater(a, b, c, d), fisher_greater(c, d, a, b)
        if len(self._starts) == len(self._clusters):
            return between
        with_it, without = self._first_outcomes(has), self._first_outcomes(~has)
        worse = int(np.count_nonzero((with_it == 1) & (without == 0)))
        better = int(np.count_nonzero((with_it == 0) & (without == 1)))
        # Doubled, since either test may speak.
        return (
            min(1.0, 2 * between[0], 2 * mcnemar(worse, better).one_sided),
            min(1.0, 2 * between[1], 2 * mcnemar(better, worse).one_sided),
        )

    def _first_outcomes(self, chosen: Flags) -> NDArray[np.int8]:
        """For each cluster, 1 if its first chosen row failed, 0 if it passed, and -1 with none."""
        rows = np.flatnonzero(chosen)
        firsts = rows[_starts(self._clusters[rows])]
        outcomes = np.full(self._clusters[-1] + 1, -1, np.int8)
        outcomes[self._clusters[firsts]] = self._failed[firsts]
        return outcomes


def _starts(clusters: Numbers) -> Numbers:
    return np.flatnonzero(np.diff(clusters, prepend=-1))
