"""The Alternative Annotator Test (Calderon, Reichart and Dror 2025, arXiv 2501.10970).

Each annotator is left out in turn, to see whether they or the judge are closer to the others.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from spanscore.stats.classification import jaccard
from spanscore.stats.describe import mean

Item = TypeVar("Item", bound=Hashable)
Similarity = Callable[[Any, Any], float]
Scoring = Literal["accuracy", "neg_rmse", "jaccard"] | Similarity

EPSILON = 0.2
MIN_ITEMS = 30
FALSE_DISCOVERY_RATE = 0.05


class Annotator(NamedTuple):
    """On how many of their items the annotator, and the judge, was the closer to the others."""

    name: str
    items: int
    wins: int
    judge_wins: int

    @property
    def advantage_probability(self) -> float:
        """The share of items on which the judge did at least as well."""
        return 1 - self.wins / self.items

    @property
    def mean_difference(self) -> float:
        return (self.wins - self.judge_wins) / self.items

    def p_value(self, epsilon: float = EPSILON) -> float:
        """Student's one-sided test that the annotator's lead is less than epsilon."""
        from scipy.special import stdtr

        scatter = (self.wins + self.judge_wins) * self.items - (self.wins - self.judge_wins) ** 2
        if scatter == 0:
            return 0.0 if self.mean_difference < epsilon else 1.0
        error = math.sqrt(scatter / (self.items - 1)) / self.items
        return float(stdtr(self.items - 1, (self.mean_difference - epsilon) / error))


@dataclass(frozen=True)
class AltTest:
    """`skipped` has the item counts of annotators with too few. `reason` says why none was tested.

    Epsilon is the lead that an annotator is allowed because the judge is cheaper.
    """

    annotators: tuple[Annotator, ...]
    skipped: dict[str, int]
    reason: str | None

    @property
    def advantage_probability(self) -> float | None:
        return mean([annotator.advantage_probability for annotator in self.annotators])

    def beaten(self, epsilon: float = EPSILON, q: float = FALSE_DISCOVERY_RATE) -> list[str]:
        """Whom the judge can replace, by the correction of Benjamini and Yekutieli (2001)."""
        ranked = sorted((each.p_value(epsilon), each.name) for each in self.annotators)
        scale = len(ranked) * sum(1 / rank for rank in range(1, len(ranked) + 1))
        low = (rank for rank, (p, _) in enumerate(ranked, 1) if p <= rank * q / scale)
        return [name for _, name in ranked[: max(low, default=0)]]

    def winning_rate(
        self, epsilon: float = EPSILON, q: float = FALSE_DISCOVERY_RATE
    ) -> float | None:
        return len(self.beaten(epsilon, q)) / len(self.annotators) if self.annotators else None

    def passes(self, epsilon: float = EPSILON, q: float = FALSE_DISCOVERY_RATE) -> bool | None:
        rate = self.winning_rate(epsilon, q)
        return None if rate is None else rate >= 0.5


def alt_test(
    judge: Mapping[Item, Any],
    humans: Mapping[str, Mapping[Item, Any]],
    scoring: Scoring = "accuracy",
    min_items: int = MIN_ITEMS,
) -> AltTest:
    """Test a judge's labels by item against each annotator's. None is a missing label.

    A function as `scoring` gives the similarity of a label to one other annotator's label.
    """
    by_item: dict[Item, dict[str, Any]] = {}
    for name, labels in humans.items():
        for item, label in labels.items():
            if label is not None and judge.get(item) is not None:
                by_item.setdefault(item, {})[name] = label
    leads: dict[str, list[int]] = {name: [] for name in humans}
    for item, given in by_item.items():
        for name, label in given.items():
            if others := [theirs for other, theirs in given.items() if other != name]:
                own, judges = (_closeness(each, others, scoring) for each in (label, judge[item]))
                # Rounding must not break a tie, as between 0.1 and 0.3 around 0.2.
                leads[name].append(0 if math.isclose(own, judges) else 1 if own > judges else -1)
    skipped = {name: len(each) for name, each in leads.items() if len(each) < max(min_items, 1)}
    tested = tuple(
        Annotator(name, len(each), each.count(1), each.count(-1))
        for name, each in leads.items()
        if name not in skipped
    )
    return AltTest(tested, skipped, None if tested else _why_not(skipped, min_items))


def _closeness(label: Any, others: Sequence[Any], scoring: Scoring) -> float:
    """A sum, which ranks labels as the mean or its root would."""
    if scoring == "accuracy":
        return others.count(label)
    if scoring == "neg_rmse":
        return -math.hypot(*(label - other for other in others))
    similarity: Similarity = jaccard if scoring == "jaccard" else scoring
    return math.fsum(similarity(label, other) for other in others)


def _why_not(items: Mapping[str, int], min_items: int) -> str:
    if len(items) < 2:
        return f"the test needs labels from at least 2 annotators, and has {len(items)}"
    return (
        f"the test needs an annotator with {min_items} items that the judge and another annotator"
        f" also labelled, and the most that any has is {max(items.values())}"
    )
