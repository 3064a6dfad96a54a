"""Differences between cells that were given the same items and scored in the same way."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanscore.analysis.campaign.columns import Columns, Figures
from spanscore.stats.differences import Difference, Paired, paired_means, paired_rates
from spanscore.stats.significance import holm, mcnemar

MOST_IN_A_SQUARE = 12  # of more cells, each is set against the leader alone

_LEVEL = 0.05
_ROUNDING = 1e-12

Found = dict[str, Any]
Bounds = tuple[Figures, Figures]
Clusters = NDArray[np.intp] | None


def compared(cells: dict[int, Columns]) -> Found:
    """Each pair is `row` minus `column`."""
    clusters = _clusters(next(iter(cells.values())))
    leader = (
        max(cells, key=lambda n: _standing(cells[n])) if len(cells) > MOST_IN_A_SQUARE else None
    )
    chosen = [(n, leader) for n in cells if n != leader] if leader else combinations(cells, 2)
    pairs = [
        {"row": row, "column": column, **_pair(cells[row], cells[column], clusters)}
        for row, column in chosen
    ]
    for measure in ("pass_rate", "mean"):
        tested = [pair[measure] for pair in pairs if pair[measure]]
        # The leader was picked from the data, so the pairs that are not shown count as well.
        untested = [1.0] * (math.comb(len(cells), 2) - len(tested))
        for one, p in zip(tested, holm([one["p"] for one in tested] + untested), strict=False):
            low, high = one["ci95"] or (0, 0)
            one |= {"p": p, "supported": p < _LEVEL and (low > 0 or high < 0)}
    return {"cells": list(cells), "leader": leader, "pairs": pairs}


def _pair(row: Columns, column: Columns, clusters: Clusters) -> Found:
    rate = _difference(paired_rates, row.rates, column.rates, clusters)
    mean = _difference(paired_means, row.means, column.means, clusters)
    if rate:
        rate["p"] = _sign_test(rate["difference"], row.rate_bounds, column.rate_bounds, clusters)
    if mean:
        mean["p"] = _sign_test(mean["difference"], row.mean_bounds, column.mean_bounds, clusters)
    return {
        "pass_rate": rate,
        "mean": mean,
        "cost_usd": _difference(paired_means, row.cost_usd, column.cost_usd, clusters),
        "duration_ms": _difference(paired_means, row.duration_ms, column.duration_ms, clusters),
    }


def _difference(
    method: Callable[[Paired], Difference | None], row: Figures, column: Figures, clusters: Clusters
) -> Found | None:
    both = np.isfinite(row) & np.isfinite(column)
    differences = (row[both] - column[both]).tolist()
    found = method(Paired(differences, None if clusters is None else clusters[both].tolist()))
    return found and {"items": len(differences), "difference": found.value, "ci95": found.ci95}


def _sign_test(difference: float, row: Bounds, column: Bounds, clusters: Clusters) -> float:
    """The p that the one ahead wins on more items, or sessions, with every error against it."""
    (worst, _), (_, best) = (row, column) if difference > 0 else (column, row)
    leads = np.nan_to_num(worst - best, neginf=-np.inf)
    if clusters is not None:
        leads = np.asarray(np.bincount(clusters, leads), dtype=float)
    wins, losses = int((leads > _ROUNDING).sum()), int((leads < -_ROUNDING).sum())
    return mcnemar(wins, losses).two_sided if wins > losses else 1.0


def _clusters(cell: Columns) -> Clusters:
    """A number for each item, which the items of a session share."""
    if not any(cell.sessions):
        return None
    first: dict[str | int, int] = {}
    return np.array([first.setdefault(one or n, n) for n, one in enumerate(cell.sessions)])


def _standing(cell: Columns) -> tuple[float, float]:
    """By sums, so that a cell does not lead by the items that it lacks."""
    return float(np.nansum(cell.rate_bounds[0])), float(np.nansum(cell.means))
