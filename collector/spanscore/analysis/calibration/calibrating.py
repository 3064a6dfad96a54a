"""Each judge against the raters, and the raters against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import fmean, median_high, median_low
from typing import Any, NamedTuple

from spanscore.analysis.calibration import measures
from spanscore.analysis.calibration.measures import Measures, Pairs
from spanscore.analysis.calibration.ratings import Judge, Ratings, comparable
from spanscore.analysis.calibration.settings import Settings
from spanscore.evals.labels.answers import majority
from spanscore.evals.wording import counted
from spanscore.stats.alt_test import AltTest, Scoring, Similarity, alt_test
from spanscore.stats.classification import Confusion, confusion, jaccard
from spanscore.stats.intervals import wilson

_MAJORITY = "the majority"
_MOST_CLASSES = 30
_SCORING: dict[str, Scoring] = {"number": "neg_rmse", "labels": "jaccard"}
# With no test to go by, judges are ranked by the first of these that the task has.
_RANKED_BY = ("krippendorff_alpha", "semantic_similarity", "text_similarity", "accuracy")

ByItem = Mapping[str, Mapping[str, Any]]


class Disagreement(NamedTuple):
    item: str
    answer: Any
    raters: Mapping[str, Any]
    distance: float  # from the raters, on average


@dataclass(frozen=True)
class Measured:
    name: str
    judge: Judge
    items: int  # that it shares with the raters
    unusable: int
    measures: Measures
    accuracy_ci95: tuple[float, float] | None
    confusion: Confusion[Any] | None
    test: AltTest
    disagreements: list[Disagreement]  # the widest first


@dataclass(frozen=True)
class Calibration:
    ratings: Ratings
    settings: Settings
    items: int
    shared_items: int  # that two raters or more answered
    among_raters: Measures
    judges: list[Measured]  # the best first
    notes: list[str]


def calibrate(
    ratings: Ratings, settings: Settings, meaning: Similarity | None = None
) -> Calibration:
    """`meaning` gives the semantic similarity of two texts."""
    by_item, notes = ratings.by_item(), list(ratings.notes)
    truth: ByItem = by_item
    if settings.against == "majority" and ratings.type == "text":
        notes.append("Texts have no majority, so each judge is set against each rater.")
    elif settings.against == "majority":
        truth = _majorities(ratings, by_item)
        if tied := len(by_item) - len(truth):
            notes.append(f"Left out, as the vote is tied: {counted(tied, 'item')}.")
    judges = [_measured(name, ratings, by_item, truth, meaning) for name in ratings.judges]
    all_tested = all(one.test.annotators for one in judges if one.items)
    judges.sort(key=lambda one: _merit(one, all_tested), reverse=True)
    shared = [list(given.values()) for given in by_item.values() if len(given) > 1]
    among = _among_raters(ratings, by_item, meaning)
    among |= measures.among_all(ratings.type, shared) if shared else {}
    return Calibration(ratings, settings, len(by_item), len(shared), among, judges, notes)


def _majorities(ratings: Ratings, by_item: ByItem) -> ByItem:
    vote_of = _middle if ratings.type == "number" else partial(majority, ratings.type)
    votes = ((item, vote_of([*given.values()])) for item, given in by_item.items())
    return {item: {_MAJORITY: comparable(vote)} for item, vote in votes if vote is not None}


def _middle(numbers: Sequence[float]) -> float | None:
    """Unlike their mean, it is an answer that a judge could give. None if two vie for it."""
    return low if (low := median_low(numbers)) == median_high(numbers) else None


def _among_raters(ratings: Ratings, by_item: ByItem, meaning: Similarity | None) -> Measures:
    pairs: dict[tuple[str, str], list[tuple[Any, Any]]] = {}
    for given in by_item.values():
        for one, other in combinations(given, 2):
            pairs.setdefault((one, other), []).append((given[one], given[other]))
    found = measures.averaged(
        [measures.between_two(ratings.type, p, meaning) for p in pairs.values()]
    )
    # Neither of two raters is the one who is right.
    return {name: value for name, value in found.items() if name not in ("precision", "recall")}


def _measured(
    name: str, ratings: Ratings, by_item: ByItem, truth: ByItem, meaning: Similarity | None
) -> Measured:
    judge = ratings.judges[name]
    shared = [item for item in truth if item in judge.answers]
    by_rater: dict[str, list[tuple[Any, Any]]] = {}
    for item in shared:
        for rater, answer in truth[item].items():
            by_rater.setdefault(rater, []).append((answer, judge.answers[item]))
    each = list(by_rater.values())
    found = measures.averaged(
        [
            measures.between_two(ratings.type, pairs, meaning)
            | measures.among_all(ratings.type, pairs)
            for pairs in each
        ]
    )
    similarity = (meaning or measures.text_similarity) if ratings.type == "text" else None
    scoring = similarity or _SCORING.get(ratings.type, "accuracy")
    return Measured(
        name,
        judge,
        items=len(shared),
        unusable=len(judge.unusable.intersection(by_item)),
        measures=found,
        accuracy_ci95=_interval(found.get("accuracy"), len(shared), each),
        confusion=_confusion(ratings, [pair for pairs in each for pair in pairs]),
        test=alt_test(judge.answers, ratings.raters, scoring),
        disagreements=_disagreements(judge, by_item, scoring),
    )


def _interval(accuracy: float | None, items: int, each: list[Any]) -> tuple[float, float] | None:
    """Raters count alike, so one with few labels widens it. Labels of one item count as one."""
    if accuracy is None:
        return None
    trials = max(1, min(items, round(len(each) ** 2 / sum(1 / len(pairs) for pairs in each))))
    return wilson(accuracy * trials, trials)


def _confusion(ratings: Ratings, pairs: Pairs) -> Confusion[Any] | None:
    used = {answer for pair in pairs for answer in pair}
    if ratings.type in ("labels", "text") or not 0 < len(used) <= _MOST_CLASSES:
        return None
    order = sorted(used) if ratings.type == "number" else ratings.choices
    return confusion([truth for truth, _ in pairs], [said for _, said in pairs], order)


def _disagreements(judge: Judge, by_item: ByItem, scoring: Scoring) -> list[Disagreement]:
    """The items where most raters gave another answer."""

    def distance(one: Any, other: Any) -> float:
        if scoring == "neg_rmse":
            return float(abs(one - other))
        if scoring == "accuracy":
            return float(one != other)
        return 1 - (jaccard if scoring == "jaccard" else scoring)(one, other)

    found = [
        Disagreement(item, answer, given, fmean(distance(answer, one) for one in given.values()))
        for item, given in by_item.items()
        if (answer := judge.answers.get(item)) is not None
        and 2 * sum(answer != one for one in given.values()) > len(given)
    ]
    return sorted(found, key=lambda one: (-one.distance, -len(one.raters)))


def _merit(judge: Measured, all_tested: bool) -> tuple[float, ...]:
    advantage = judge.test.advantage_probability if all_tested else None
    values = (advantage, *map(judge.measures.get, _RANKED_BY))
    cheapness = -(judge.judge.usd_per_item or 0)
    return (bool(judge.items), *(-2.0 if value is None else value for value in values), cheapness)
