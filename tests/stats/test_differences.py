import math

import pytest

from spanscore.stats.differences import (
    Paired,
    paired_means,
    paired_rates,
    rate_sample,
    unpaired_means,
    unpaired_rates,
)
from spanscore.stats.distributions import Z_95
from spanscore.stats.intervals import wilson
from tests.stats.error_rates import flips


def trials(successes, total):
    return [(1, 1)] * successes + [(0, 1)] * (total - successes)


def tango(items, broken, fixed, null):
    linear = (2 * items - fixed + broken) * null - fixed - broken
    root = math.sqrt(linear**2 + 8 * items * broken * null * (1 - null))
    break_rate = (root - linear) / (4 * items)
    return (fixed - broken - items * null) / math.sqrt(items * (2 * break_rate + null * (1 - null)))


@pytest.mark.parametrize(
    "counts", [(30, 0, 0), (30, 4, 0), (50, 0, 7), (160, 40, 20), (40, 19, 21)]
)
def test_the_score_interval_of_flips_is_tangos_and_the_whole_one_holds_it(counts):
    low, high = rate_sample(flips(*counts)).score_interval()
    assert (tango(*counts, low), tango(*counts, high)) == pytest.approx((Z_95, -Z_95))
    value, (wider_low, wider_high) = paired_rates(flips(*counts))
    assert value == (counts[2] - counts[1]) / counts[0]
    assert -1e-9 < low - wider_low < 0.02
    assert -1e-9 < wider_high - high < 0.02


def test_with_no_change_the_interval_keeps_wilsons_width():
    reach = wilson(0, 30)[1]
    assert paired_rates(flips(30, 0, 0)) == (0, pytest.approx((-reach, reach)))


def test_when_everything_breaks_the_interval_starts_at_minus_one():
    assert paired_rates(flips(30, 30, 0)) == (-1, (-1, pytest.approx(1 - 2 * wilson(30, 30)[0])))


def test_turns_that_change_together_count_once():
    sessions = flips(20, 3, 1)
    turns = Paired(sessions.differences * 5, list(range(20)) * 5)
    assert paired_rates(turns).ci95 == pytest.approx(paired_rates(sessions).ci95)


@pytest.mark.parametrize("difference", [1.5, -2, math.nan])
def test_what_is_no_difference_of_rates_is_refused(difference):
    with pytest.raises(ValueError, match="between -1 and 1"):
        paired_rates(Paired([0, difference]))


def test_paired_means_of_students_sleep_data():
    gains = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]
    value, interval = paired_means(Paired(gains))
    assert (value, *interval) == pytest.approx((1.58, 0.700114, 2.459886), abs=1e-6)


def test_unpaired_means_of_students_sleep_data():
    old = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    new = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    tripled = list(range(10)) * 3
    for value, interval in (
        unpaired_means(old, new),
        unpaired_means(old * 3, new, old_clusters=tripled),
        unpaired_means(old, new * 3, new_clusters=tripled),
    ):
        assert (value, *interval) == pytest.approx((1.58, -0.205483, 3.365483), abs=1e-6)


def test_constant_values_give_no_width():
    assert unpaired_means([1, 1], [3, 3]) == (2, (2, 2))


@pytest.mark.parametrize(
    ("old", "new", "interval"),
    [((48, 80), (56, 70), (0.0524, 0.3339)), ((3, 10), (9, 10), (0.1705, 0.8090))],
)
def test_unpaired_rates_agree_with_newcombe(old, new, interval):
    assert unpaired_rates(trials(*old), trials(*new)).ci95 == pytest.approx(interval, abs=1e-4)
    repeated = [(4 * successes, 4) for successes, _ in trials(*old)]
    assert unpaired_rates(repeated, trials(*new)).ci95 == pytest.approx(interval, abs=1e-4)


def test_no_data_gives_no_difference():
    assert paired_rates(Paired([])) is paired_means(Paired([])) is None
    assert unpaired_rates([(0, 0)], trials(1, 2)) is unpaired_means([1, 2], []) is None


def test_one_cluster_gives_a_difference_with_no_interval():
    session = Paired([0, -1], "aa")
    assert paired_rates(session) == paired_means(session) == (-0.5, None)
    assert unpaired_rates([(4, 4)], trials(1, 2)) == unpaired_means([1], [0, 1]) == (-0.5, None)
