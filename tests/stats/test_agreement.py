from itertools import product

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from spanscore.stats.agreement import cohen_kappa, fleiss_kappa, krippendorff_alpha


def raters(table):
    pairs = [cell for cell, count in np.ndenumerate(table) for _ in range(count)]
    return zip(*pairs, strict=True)


def ratings(seed, people):
    """Rows of ratings on an uneven scale, from raters who often agree."""
    rng = np.random.default_rng(seed)
    noise = rng.choice([1, 2, 4, 9], (10 + seed, people + 1))
    return np.where(rng.random(noise.shape) < 0.5, noise[:, :1], noise)[:, 1:]


def test_known_values_of_cohens_kappa():
    assert cohen_kappa(*raters([[20, 5], [10, 15]])).value == pytest.approx(0.4)
    found = cohen_kappa(*raters([[70, 5], [10, 15]]))
    assert found == pytest.approx((0.571429, 0.097959), abs=1e-6)
    assert cohen_kappa(*raters([[90, 5], [5, 0]])).value == pytest.approx(-0.052632, abs=1e-6)


def test_a_known_value_of_fleiss_kappa():
    assert fleiss_kappa(["aaa", "aab", "bbb", "abb", "aaa"]) == pytest.approx(0.444444, abs=1e-6)


@pytest.mark.parametrize(
    ("level", "alpha"), [("nominal", 0.743421), ("ordinal", 0.815388), ("interval", 0.849107)]
)
def test_known_values_of_krippendorffs_alpha(level, alpha):
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    items = [[None if c == "." else int(c) for c in item] for item in zip(*rows, strict=True)]
    assert krippendorff_alpha(items, level) == pytest.approx(alpha, abs=1e-6)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_cohens_kappa_agrees_with_scikit_learn_and_statsmodels(weights):
    for seed in range(25):
        pairs = ratings(seed, 2)
        found = cohen_kappa(*pairs.T.tolist(), weights)
        expected = inter_rater.cohens_kappa(inter_rater.to_table(pairs)[0], wt=weights)
        assert found.value == pytest.approx(cohen_kappa_score(*pairs.T, weights=weights))
        # For weights, statsmodels takes the margins of the table the wrong way round.
        if not weights:
            assert found.standard_error == pytest.approx(expected.std_kappa)


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_the_error_of_weighted_kappa_is_that_of_the_delta_method(weights):
    table = np.array([[20, 9, 4], [2, 15, 8], [1, 3, 10]])
    shares = table.ravel() / table.sum()

    def kappa(cells):
        return inter_rater.cohens_kappa(cells.reshape(3, 3), wt=weights, return_results=False)

    slopes = np.array([kappa(shares + step) - kappa(shares - step) for step in np.eye(9) * 1e-6])
    error = np.sqrt(np.cov(slopes / 2e-6, aweights=shares, ddof=0) / table.sum())
    assert cohen_kappa(*raters(table), weights).standard_error == pytest.approx(error)


def test_fleiss_kappa_agrees_with_statsmodels():
    for seed in range(25):
        items = ratings(seed, 2 + seed % 4)
        expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(items)[0])
        assert fleiss_kappa([*items.tolist(), [1, None]]) == pytest.approx(expected)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_agrees_with_krippendorff_when_ratings_are_missing(level):
    for seed in range(25):
        items = ratings(seed, 2 + seed % 4)
        gone = np.random.default_rng(seed + 100).random(items.shape) < 0.2
        expected = krippendorff.alpha(np.where(gone, np.nan, items).T, level_of_measurement=level)
        found = krippendorff_alpha(np.where(gone, None, items).tolist(), level)
        assert found == pytest.approx(expected)


def test_alpha_of_sets_agrees_with_krippendorff_given_the_distances():
    sets = [frozenset(letters) for letters in ("", "a", "ab", "bc")]
    apart = [1 - len(a & b) / len(a | b) if a | b else 0 for a, b in product(sets, sets)]
    items = np.searchsorted([1, 2, 4, 9], ratings(20, 3))
    expected = krippendorff.alpha(
        items.T, level_of_measurement=lambda *_, **__: np.reshape(apart, (4, 4))
    )
    found = krippendorff_alpha([[sets[place] for place in item] for item in items], "jaccard")
    assert found == pytest.approx(expected)


def test_words_are_ranked_by_the_order_given():
    order, numbers = ["low", "fair", "high"], [[0, 1], [1, 1], [2, 1], [2, 2], [0, 0]]
    words = [[order[place] for place in item] for item in numbers]
    assert krippendorff_alpha(words, "ordinal", order) == krippendorff_alpha(numbers, "ordinal")
    expected = cohen_kappa(*zip(*numbers, strict=True), "linear")
    assert cohen_kappa(*zip(*words, strict=True), "linear", order) == expected
    with pytest.raises(ValueError, match="'high' has no place"):
        krippendorff_alpha(words, "ordinal", order[:2])


def test_alpha_does_not_depend_on_the_unit():
    items = ratings(3, 3)
    expected = krippendorff_alpha(items.tolist(), "interval")
    for changed in (items * 1e300, items * 1e-300, items + 1e9):
        assert krippendorff_alpha(changed.tolist(), "interval") == pytest.approx(expected)


def test_what_is_undefined_is_none():
    assert cohen_kappa([], []) is None
    assert cohen_kappa("aa", "aa") is None
    for items in ([], [["a"], ["b", None]], ["aa", "aaa", "b"]):
        assert fleiss_kappa(items) is None
        assert krippendorff_alpha(items) is None
