from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanscore.stats.differences import Paired, paired_rates, rate_sample
from spanscore.stats.distributions import NORMAL, Z_95
from spanscore.stats.margin import within_margin
from tests.stats import error_rates
from tests.stats.error_rates import FIX_RATES, SYSTEMS, UNSURE, flips, most_broken


def alone(paired, margin):
    return within_margin({"stage": paired}, margin)["stage"]


def grid(items):
    """Larger suites skip the high fix rates, which take long to enumerate."""
    return product((0.02, 0.05, 0.2), (rate for rate in FIX_RATES if rate * items <= 40))


@pytest.mark.parametrize("items", [30, 50, 100, 300, 1000])
def test_a_system_worse_by_the_margin_seldom_passes(items):
    assert 0.02 < max(error_rates.false_pass(items, *point) for point in grid(items)) <= 0.05


@pytest.mark.parametrize("items", [30, 100, 300])
@pytest.mark.parametrize("stages", [1, 8])
def test_a_system_at_the_margin_is_seldom_called_worse(items, stages):
    worst = max(error_rates.false_alarm(items, *point, stages) for point in grid(items))
    assert 0.02 < worst <= 0.05


def test_an_unchanged_system_usually_passes():
    assert error_rates.unchanged_pass(500, margin=0.05, discordance=0.1) >= 0.8


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize(("items", "margin"), [(30, 0.05), (100, 0.2), (300, 0.02)])
def test_repeats_and_sessions_keep_the_error_rates(system, items, margin):
    z = error_rates.simulated_z(SYSTEMS[system], items, margin, runs=300)
    assert (z > Z_95).mean() <= 0.05
    assert (z < -Z_95).mean() <= 0.05


@pytest.mark.parametrize(
    ("system", "items"), [("every item slips", 500), ("sessions break", 20_000)]
)
def test_with_repeats_and_sessions_an_unchanged_system_usually_passes(system, items):
    z = error_rates.simulated_z(SYSTEMS[system], items, margin=0.05, runs=50, loss=0)
    assert (z > Z_95).mean() >= 0.8


@pytest.mark.parametrize("stages", [1, 8])
@pytest.mark.parametrize("fixed", [0, 3, 20])
def test_verdicts_turn_where_the_enumeration_says(stages, fixed):
    def verdict(broken):
        sound = {f"sound {number}": flips(100, 0, 0) for number in range(stages - 1)}
        return within_margin({"stage": flips(100, broken, fixed)} | sound, 0.05)["stage"].holds

    holding = most_broken(100, 0.05, Z_95, fixed)
    unsure = most_broken(100, 0.05, NORMAL.inv_cdf(0.025 / stages), fixed)
    verdicts = [verdict(broken) for broken in (holding, holding + 1, unsure, unsure + 1)]
    assert verdicts == [True, None, None, False]


def test_a_plain_failure_lowers_the_bar_for_the_next():
    borderline = flips(100, 10, 0)
    beside_sound = within_margin({"a": borderline, "b": flips(100, 0, 0)}, 0.05)["a"]
    assert (beside_sound.holds, beside_sound.more_items) == (None, None)
    assert within_margin({"a": borderline, "b": flips(100, 50, 0)}, 0.05)["a"].holds is False


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    items=st.lists(
        st.tuples(st.sampled_from([-1, 0, 1]) | st.floats(-1, 1), st.integers(0, 30)), min_size=1
    ),
    copies=st.sampled_from([1, 20]),
    margin=st.floats(0, 1),
)
def test_verdict_interval_and_statistic_agree(items, copies, margin):
    paired = Paired(
        [value for value, _ in items] * copies,
        [(copy, session) for copy in range(copies) for _, session in items],
    )
    holds, difference, more = alone(paired, margin)
    assert difference == paired_rates(paired)
    assert more is None or (holds is None and more >= 1 and difference.value > -margin)
    if difference.ci95 is None:
        assert holds is None
        return
    low, high = difference.ci95
    assert -1 <= low <= difference.value <= high <= 1
    assert holds is (True if low > -margin else False if high < -margin else None)
    z = rate_sample(paired).z(-margin)
    assert holds is (True if z > Z_95 else False if z < -Z_95 else None)


def test_with_no_change_the_advice_is_exact():
    assert alone(flips(30, 0, 0), 0.05).more_items == 43
    assert [alone(flips(items, 0, 0), 0.05).holds for items in (72, 73)] == [None, True]


@pytest.mark.parametrize("case", UNSURE)
def test_the_advised_items_usually_pass_and_half_as_many_do_not(case):
    assert 0.7 <= error_rates.pass_after_advice(*UNSURE[case], runs=150) <= 0.97
    assert error_rates.pass_after_advice(*UNSURE[case], runs=100, share=0.5) < 0.65


@pytest.mark.parametrize("paired", [flips(60, 3, 0), flips(60, 4, 0), Paired([0.85 - 0.9] * 9)])
def test_no_number_of_items_would_do_once_the_loss_reaches_the_margin(paired):
    holds, _, more = alone(paired, 0.05)
    assert (holds, more) == (None, None)


def test_a_stage_with_no_pairs_is_inconclusive():
    assert alone(Paired([]), 0.05) == (None, None, None)
    assert within_margin({}, 0.05) == {}


@pytest.mark.parametrize("margin", [-0.05, 5, float("nan")])
def test_a_margin_that_is_no_share_is_refused(margin):
    with pytest.raises(ValueError, match="between 0 and 1"):
        alone(flips(10, 0, 0), margin)
