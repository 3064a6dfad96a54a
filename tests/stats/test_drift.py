import json
import math

import numpy as np
import pytest

from benchmarks.drift_alarms import changes, first_alarms, rows
from spanscore.stats.drift import LEARN, ONE_IN, REFINE_UNTIL, Drift, likelihood_ratio


def feed(drift, values):
    return [drift.add(value) for value in values]


def every(nth, count):
    return [float(place % nth == nth - 1) for place in range(count)]


def mean_run(rate, cusum, runs):
    """The mean time to an alarm at 1,000, for one bet on a rise from 5% to 15%."""
    rng, sums, total = np.random.default_rng(0), np.zeros(runs), 0
    passed, failed = (likelihood_ratio(x, 0.05, (0.15 / 0.85) / (0.05 / 0.95)) for x in (0, 1))
    while len(sums):
        total += len(sums)
        ratios = np.where(rng.random(len(sums)) < rate, failed, passed)
        sums = (np.maximum(sums, 1) if cusum else sums + 1) * ratios
        sums = sums[sums < 1000]
    return total / runs


@pytest.mark.parametrize(
    ("rate", "cusum", "runs", "expected", "tolerance"),
    [
        (0.05, False, 2000, 1460, 0.07),
        (0.07, False, 2000, 370, 0.07),
        (0.15, False, 4000, 56, 0.05),
        (0.15, True, 4000, 91, 0.05),
        (0.05, True, 300, 30_700, 0.17),
    ],
)
def test_known_run_lengths_of_one_bet(rate, cusum, runs, expected, tolerance):
    assert mean_run(rate, cusum, runs) == pytest.approx(expected, rel=tolerance)


def test_a_repeated_binomial_test_cries_wolf():
    from scipy.special import bdtrc

    failures = (np.random.default_rng(0).random((2000, 1000)) < 0.05).cumsum(axis=1)
    least = (bdtrc(np.arange(100)[:, None], np.arange(1, 1001), 0.05) > 0.05).sum(axis=0) + 1
    assert (failures >= least).any(axis=1).mean() == pytest.approx(0.3, abs=0.04)


def test_it_learns_alarms_once_recovers_and_watches_again():
    drift = Drift(learn=400)
    assert (drift.status, drift.baseline) == ("learning", None)
    assert feed(drift, every(20, 1000)) == ["learning"] * 399 + ["quiet"] * 601
    for _ in range(2):
        assert (drift.raised, drift.rate_since) == (None, None)
        statuses = feed(drift, every(3, 600))
        assert set(statuses[100:]) == {"alarmed"}
        assert drift.baseline == pytest.approx(0.05, abs=0.003)
        assert drift.raised.count == pytest.approx(600, abs=5)
        assert drift.rate_since == pytest.approx(1 / 3, abs=0.01)
        statuses = feed(drift, every(20, 600))
        assert statuses == sorted(statuses)
        assert (statuses[50], statuses[-1]) == ("alarmed", "quiet")


def test_a_restart_at_any_moment_changes_nothing():
    steady, restarted, seen = Drift(1000, 50), Drift(1000, 50), set()
    for value in every(20, 150) + [0.9] * 20 + [0] * 150:
        restarted = Drift.from_json(json.loads(json.dumps(restarted.to_json(), allow_nan=False)))
        seen.add((steady.status, steady.add(value)))
        restarted.add(value)
        assert restarted == steady
    assert {("quiet", "alarmed"), ("alarmed", "quiet")} < seen


def test_a_flawless_baseline_bears_one_failure_but_not_five():
    drift = Drift()
    assert "alarmed" not in feed(drift, [0] * LEARN + [1])
    assert (drift.baseline, feed(drift, [1] * 4)[-1]) == (0, "alarmed")


@pytest.mark.parametrize("value", [0, 0.3, 1])
def test_a_constant_stream_never_alarms(value):
    assert "alarmed" not in feed(Drift(100, 1), [value] * 3000)


def test_a_given_baseline_needs_no_learning_and_stays():
    drift = Drift(1000, given=0)
    assert set(feed(drift, [0] * 3000)) == {"quiet"}
    assert (feed(drift, [1, 1])[-1], drift.baseline) == ("alarmed", 0)


def test_the_baseline_is_refined_and_then_fixed():
    drift = Drift(learn=100)
    feed(drift, every(10, 100) + every(20, REFINE_UNTIL))
    settled = drift.baseline
    feed(drift, [0] * 1000)
    assert drift.baseline == settled == pytest.approx(0.05, abs=0.001)


def test_the_benchmark_simulates_this_detector():
    rates = np.repeat([0.005, 0.05, 0.3], 8)
    values = np.array(list(rows(np.random.default_rng(0), 24, (rates, 1000), (rates * 2, 1000))))
    runs = [feed(Drift(10_000, 30), column) for column in values.T.tolist()]
    expected = [run.index("alarmed") - 29 if "alarmed" in run else math.inf for run in runs]
    assert first_alarms(iter(values), 10_000, 30).tolist() == expected
    assert len(set(expected)) > 10


@pytest.mark.parametrize("rate", [0.005, 0.05, 0.3])
def test_false_alarms_with_a_learnt_baseline(rate):
    alarms = first_alarms(rows(np.random.default_rng(0), 1000, (rate, 1100)), 10_000, 100)
    assert np.isfinite(alarms).mean() <= 1000 / 10_000


def test_a_rise_from_5_to_15_percent_is_caught_in_300_traces():
    streams = rows(np.random.default_rng(0), 300, (0.05, LEARN), (0.15, 2000))
    assert first_alarms(streams, ONE_IN, LEARN).mean() <= 300


def test_an_alarm_does_not_flap():
    rng = np.random.default_rng(0)
    for _ in range(8):
        began, ended = changes(Drift(), rng, (0.05, LEARN), (0.15, 2000), (0.05, 1500))
        assert LEARN < began < LEARN + 2000 < ended


@pytest.mark.parametrize("settings", [{"one_in": 1}, {"learn": 0}, {"given": 1}, {"given": -0.1}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"false alarm|baseline"):
        Drift(**settings)


@pytest.mark.parametrize("value", [-0.1, 1.1, math.nan])
def test_impossible_values_are_refused(value):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Drift().add(value)
