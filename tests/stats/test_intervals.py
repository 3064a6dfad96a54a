import subprocess
import sys

import pytest

from spanscore.stats.describe import mean, quantile
from spanscore.stats.intervals import clustered_wilson, mean_interval, standard_error, wilson
from tests.stats.error_rates import mean_coverage, rate_coverage


@pytest.mark.parametrize(
    ("successes", "total", "interval"),
    [(81, 263, (0.255289, 0.366210)), (0, 20, (0, 0.161125)), (10, 10, (0.722467, 1))],
)
def test_wilson_agrees_with_statsmodels(successes, total, interval):
    assert wilson(successes, total) == pytest.approx(interval, abs=1e-6)


def test_no_data_gives_no_figure():
    assert (wilson(0, 0), mean([]), quantile([], 0.5)) == (None, None, None)


def test_quantiles_interpolate():
    assert [quantile([0, 10, 20], fraction) for fraction in (0, 0.25, 1)] == [0, 5, 20]


def test_the_mean_of_huge_scores_is_finite():
    assert mean([1e308, 1e308]) == 1e308
    assert standard_error([1e308, 1e308, -1e308, -1e308], "aabb") == pytest.approx(1e308)
    assert mean_interval([1e308, -1e308]) is None


def test_importing_loads_neither_numpy_nor_scipy():
    code = (
        "import sys, spanscore.stats.margin, spanscore.stats.repeats\n"
        "spanscore.stats.intervals.clustered_wilson([(1, 1), (0, 1)])\n"
        "print({'numpy', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("successes", "total"), [(81, 263), (0, 20), (10, 10), (1, 1)])
def test_clusters_of_one_trial_give_wilson(successes, total):
    clusters = [(1, 1)] * successes + [(0, 1)] * (total - successes)
    assert clustered_wilson(iter(clusters)) == wilson(successes, total)


@pytest.mark.parametrize("passing", [0, 3, 9, 10])
def test_repeats_that_always_agree_count_once(passing):
    clusters = [(10, 10)] * passing + [(0, 10)] * (10 - passing)
    assert clustered_wilson(clusters) == pytest.approx(wilson(passing, 10))


def test_one_failed_repeat_does_not_raise_the_lower_end():
    low, high = clustered_wilson([(10, 10)] * 9 + [(9, 10)])
    assert low < clustered_wilson([(10, 10)] * 10)[0]
    assert 0.99 < high < 1


def test_repeats_that_vary_count_for_more_than_one_trial():
    assert wilson(5, 10)[0] + 0.1 < clustered_wilson([(5, 10)] * 10)[0] < wilson(50, 100)[0]


@pytest.mark.parametrize("clusters", [[], [(0, 0)], [(7, 10)], [(7, 10), (0, 0)]])
def test_one_cluster_gives_no_rate_interval(clusters):
    assert clustered_wilson(clusters) is None


def test_more_successes_than_trials_are_refused():
    with pytest.raises(ValueError, match="2 trials cannot have 3 successes"):
        clustered_wilson([(3, 2), (1, 2)])


@pytest.mark.parametrize(("count", "equal"), [(10, True), (30, False)])
def test_the_rate_interval_covers_when_a_few_items_always_fail(count, equal):
    assert 0.92 <= rate_coverage(count, equal, "a few always fail", runs=200) < 1


def test_standard_errors_agree_with_statsmodels():
    values, clusters = [1, 1, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0], "aaabbbcccddd"
    clustered = standard_error(values, clusters)
    assert standard_error(values) == pytest.approx(0.150756, abs=1e-6)
    assert clustered == pytest.approx(0.215166, abs=1e-6)
    # Miller's formula lacks the factor of C / (C - 1).
    assert clustered * (3 / 4) ** 0.5 == pytest.approx(0.186339, abs=1e-6)
    assert mean_interval(values, clusters) == pytest.approx(
        (0.5 - 3.182446 * 0.215166, 0.5 + 3.182446 * 0.215166), abs=1e-5
    )


def test_the_mean_interval_is_students():
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((1.036757, 4.963243), abs=1e-6)


def test_the_mean_interval_covers_with_unequal_clusters():
    assert 0.91 <= mean_coverage(10, equal=False, runs=1000) <= 0.97


@pytest.mark.parametrize(("values", "clusters"), [([], None), ([3], None), ([1, 2], "aa")])
def test_one_cluster_gives_no_standard_error(values, clusters):
    assert (standard_error(values, clusters), mean_interval(values, clusters)) == (None, None)
