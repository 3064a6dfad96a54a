"""How well predicted labels match true ones, by scikit-learn's definitions."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from spanscore.stats.describe import mean

Label = TypeVar("Label", bound=Hashable)


class Scores(NamedTuple):
    """Precision is None if nothing was predicted, recall if nothing was true, and F1 if neither."""

    precision: float | None
    recall: float | None
    f1: float | None


class Confusion(NamedTuple, Generic[Label]):
    """`counts[i][j]` items are truly `labels[i]` and were predicted to be `labels[j]`."""

    labels: list[Label]
    counts: list[list[int]]


def confusion(
    truth: Sequence[Label], predicted: Sequence[Label], labels: Iterable[Label] = ()
) -> Confusion[Label]:
    """The confusion matrix: first `labels` in their order, then any others as they appear."""
    pairs = Counter(zip(truth, predicted, strict=True))
    order = list(dict.fromkeys([*labels, *truth, *predicted]))
    return Confusion(order, [[pairs[row, column] for column in order] for row in order])


def accuracy(truth: Sequence[object], predicted: Sequence[object]) -> float | None:
    """The share of items with equal labels. Sets of labels have to match in full."""
    return mean([float(one == other) for one, other in zip(truth, predicted, strict=True)])


def binary(truth: Sequence[Label], predicted: Sequence[Label], positive: Label) -> Scores:
    """The scores of one label against all the others."""
    hits = sum(one == other == positive for one, other in zip(truth, predicted, strict=True))
    return _scores(hits, truth.count(positive), predicted.count(positive))


def macro(truth: Sequence[Label], predicted: Sequence[Label]) -> Scores:
    """The plain mean of the scores of each label that either side used."""
    return macro_of_sets([(label,) for label in truth], [(label,) for label in predicted])


def macro_of_sets(
    truth: Sequence[Collection[Label]], predicted: Sequence[Collection[Label]]
) -> Scores:
    """`macro` for items that have any number of labels."""
    pairs = [(set(one), set(other)) for one, other in zip(truth, predicted, strict=True)]
    hits = Counter(label for one, other in pairs for label in one & other)
    true = Counter(label for one, _ in pairs for label in one)
    said = Counter(label for _, other in pairs for label in other)
    return _average([_scores(hits[label], true[label], said[label]) for label in true | said])


def jaccard(one: Collection[Hashable], other: Collection[Hashable]) -> float:
    """The share of the labels in either set that are in both. Two empty sets agree fully."""
    either = len({*one, *other})
    return len(set(one).intersection(other)) / either if either else 1.0


def _scores(hits: int, true: int, said: int) -> Scores:
    return Scores(
        precision=hits / said if said else None,
        recall=hits / true if true else None,
        f1=2 * hits / (true + said) if true + said else None,
    )


def _average(parts: Sequence[Scores]) -> Scores:
    # An undefined part counts as 0, or a judge would gain by never giving a hard label.
    def over(values: list[float | None]) -> float | None:
        defined = any(value is not None for value in values)
        return mean([value or 0.0 for value in values]) if defined else None

    return Scores(
        precision=over([part.precision for part in parts]),
        recall=over([part.recall for part in parts]),
        f1=over([part.f1 for part in parts]),
    )
