import numpy as np
import pytest
from sklearn import metrics

from spanscore.stats import classification
from spanscore.stats.classification import Scores, accuracy, binary, confusion, jaccard, macro


def assert_same(scores, truth, predicted, **options):
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0, **options)
    assert [score or 0 for score in scores] == pytest.approx(expected[:3])


@pytest.mark.parametrize("seed", range(20))
def test_single_labels_agree_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).choice(list("abcd"), (2, 2 + seed)).tolist()
    expected = metrics.confusion_matrix(truth, predicted, labels=list("dcba"))
    assert confusion(truth, predicted, "dcba") == (list("dcba"), expected.tolist())
    assert accuracy(truth, predicted) == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert_same(macro(truth, predicted), truth, predicted, average="macro")
    assert_same(binary(truth, predicted, "b"), truth, predicted, average="micro", labels=["b"])


@pytest.mark.parametrize("seed", range(20))
def test_sets_of_labels_agree_with_scikit_learn(seed):
    marks = np.random.default_rng(seed).random((2, 8 + seed, 4)) < 0.3
    sets = [[set(np.flatnonzero(row)) for row in side] for side in marks]
    labels = marks.any(axis=(0, 1))
    assert_same(classification.macro_of_sets(*sets), *marks[:, :, labels], average="macro")


def test_what_is_undefined_is_none():
    assert accuracy([], []) is None
    assert macro([], []) == binary([0], [0], 1) == Scores(None, None, None)
    assert binary([1], [0], 1) == Scores(None, 0, 0)


def test_a_label_that_was_not_listed_is_still_counted():
    assert confusion(["a", "a"], ["a", "?"], ["a"]) == (["a", "?"], [[1, 1], [0, 0]])


def test_jaccard():
    assert (jaccard("ab", "bc"), jaccard("a", ""), jaccard([], [])) == (1 / 3, 0, 1)


@pytest.mark.parametrize("measure", [accuracy, confusion, macro])
def test_unequal_lengths_are_refused(measure):
    with pytest.raises(ValueError, match="shorter"):
        measure([1, 2], [1])
