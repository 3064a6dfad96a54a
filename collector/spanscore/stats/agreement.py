"""Agreement between raters beyond chance. With one label in use there is none to find: None."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

from spanscore.stats.classification import jaccard

Weights = Literal["linear", "quadratic"]
Level = Literal["nominal", "ordinal", "interval", "jaccard"]


class Kappa(NamedTuple):
    value: float
    standard_error: float


def cohen_kappa(
    one: Sequence[Any],
    other: Sequence[Any],
    weights: Weights | None = None,
    order: Sequence[Hashable] | None = None,
) -> Kappa | None:
    """Cohen's (1960, 1968) kappa, with the error of Fleiss, Cohen and Everitt (1969).

    Weights count the steps between two labels in `order`, or else among the sorted labels in use.
    """
    cells, rows, columns = Counter(zip(one, other, strict=True)), Counter(one), Counter(other)
    total = len(one)
    if len(rows | columns) < 2:
        return None
    places = _places(rows | columns, order) if weights else {}

    def apart(a: Hashable, b: Hashable) -> int:
        steps = abs(places[a] - places[b]) if weights else int(a != b)
        return steps * steps if weights == "quadratic" else steps

    def from_all(label: Hashable, counts: Counter[Any]) -> float:
        if not weights:
            return 1 - counts[label] / total
        return sum(apart(label, each) * count for each, count in counts.items()) / total

    by_row = {label: from_all(label, columns) for label in rows}
    by_column = {label: from_all(label, rows) for label in columns}
    expected = math.fsum(by_row[label] * count for label, count in rows.items()) / total
    observed = sum(apart(a, b) * count for (a, b), count in cells.items()) / total
    ratio = observed / expected
    scatter = math.fsum(
        count * (apart(a, b) - ratio * (by_row[a] + by_column[b]) + observed) ** 2
        for (a, b), count in cells.items()
    )
    return Kappa(1 - ratio, math.sqrt(scatter) / total / expected)


def fleiss_kappa(items: Iterable[Iterable[Hashable | None]]) -> float | None:
    """Fleiss' (1971) kappa of each item's ratings, where None is a missing rating.

    Items with fewer than two are left out. The rest count equally, however many ratings they have.
    """
    units = _pairable(items)
    shares: dict[Hashable, float] = {}
    for unit in units:
        size = unit.total()
        for label, count in unit.items():
            shares[label] = shares.get(label, 0.0) + count / size / len(units)
    if len(shares) < 2:
        return None
    observed = math.fsum(_nominal(unit) / math.perm(unit.total(), 2) for unit in units)
    return 1 - observed / len(units) / (1 - math.fsum(share**2 for share in shares.values()))


def krippendorff_alpha(
    items: Iterable[Iterable[Hashable | None]],
    level: Level = "nominal",
    order: Sequence[Hashable] | None = None,
) -> float | None:
    """Krippendorff's (2011) alpha of each item's ratings, where None is a missing rating.

    Ordinal ratings are ranked by `order`, or else sorted. "jaccard" takes frozensets of labels, and
    time that grows with the square of the number of different sets. The rest take linear time.
    """
    units = _pairable(items)
    pooled: Counter[Any] = Counter()
    for unit in units:
        pooled.update(unit)
    if len(pooled) < 2:
        return None
    distances = _distances(level, pooled, order)
    observed = math.fsum(distances(unit) / (unit.total() - 1) for unit in units)
    expected = distances(pooled) / (pooled.total() - 1)
    return 1 - observed / expected if expected else None


def _pairable(items: Iterable[Iterable[Hashable | None]]) -> list[Counter[Any]]:
    units = (Counter(rating for rating in item if rating is not None) for item in items)
    return [unit for unit in units if unit.total() > 1]


def _places(used: Iterable[Any], order: Sequence[Hashable] | None) -> dict[Hashable, int]:
    places = {label: place for place, label in enumerate(sorted(used) if order is None else order)}
    for label in used:
        if label not in places:
            raise ValueError(f"the label {label!r} has no place in the order {order!r}")
    return places


def _distances(
    level: Level, pooled: Counter[Any], order: Sequence[Hashable] | None
) -> Callable[[Counter[Any]], float]:
    """A function that sums the distance over all ordered pairs of some ratings."""
    if level == "nominal":
        return _nominal
    if level == "jaccard":
        return _jaccard
    if level == "interval":
        # Alpha has no unit, and squares of scaled values cannot overflow.
        largest = max(map(abs, pooled))
        positions = {value: value / largest for value in pooled}
    else:
        # The ordinal distance is the interval distance between mid-ranks.
        positions, below = {}, 0
        for label in _places(pooled, order):
            positions[label] = below + pooled[label] / 2
            below += pooled[label]

    def squared(unit: Counter[Any]) -> float:
        placed = [(positions[label], count) for label, count in unit.items()]
        centre = math.fsum(at * count for at, count in placed) / unit.total()
        return 2 * unit.total() * math.fsum((at - centre) ** 2 * count for at, count in placed)

    return squared


def _nominal(unit: Counter[Any]) -> float:
    return unit.total() ** 2 - sum(count**2 for count in unit.values())


def _jaccard(unit: Counter[Any]) -> float:
    return 2 * math.fsum(unit[a] * unit[b] * (1 - jaccard(a, b)) for a, b in combinations(unit, 2))
