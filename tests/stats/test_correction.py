import math

import numpy as np
import pytest
from scipy.special import bdtr

from benchmarks import corrected_rates as bench
from benchmarks.corrected_rates import Setting, coverage, draw, shipped
from spanscore.stats.correction import Labelled, Share, corrected_rate, joined

TABLE = np.array([[15, 5], [10, 70]])
LABELS = [Labelled(bool(j), truth) for (j, truth), n in np.ndenumerate(TABLE) for _ in range(n)]


def width(found):
    return found.ci95[1] - found.ci95[0]


def test_known_values_of_the_rivals():
    weight, estimate = bench.ppi(TABLE, 850, 1000)
    assert (weight, *estimate) == pytest.approx((0.695130, 0.784756, 0.713562, 0.855951), abs=1e-6)
    sensitivity, specificity, (rate, _, high) = bench.rogan_gladen(TABLE, 850, 1000)
    found = sensitivity, specificity, rate, (high - rate) / 1.959964
    assert found == pytest.approx((0.933333, 0.6, 0.843750, 0.057867), abs=1e-6)


@pytest.mark.parametrize(
    ("labels", "rate", "ppi", "beta"),
    [
        (30, 0.95, 0.68, 0.98),
        (100, 0.95, 0.88, 0.95),
        (300, 0.95, 0.93, 0.95),
        (100, 0.75, 0.93, 0.95),
    ],
)
def test_known_coverage_of_the_rivals(labels, rate, ppi, beta):
    rng = np.random.default_rng(0)
    setting = Setting("random", "good, a little lenient", labels, rate, labels + 2000)
    found = bench.rivals(draw(setting, 1500, rng), rng)
    assert coverage(found["PPI++"], rate) == pytest.approx(ppi, abs=0.03)
    assert coverage(found["stratified Beta"], rate) == pytest.approx(beta, abs=0.02)


def test_each_verdict_counts_by_its_share_of_all_judged_items():
    found = corrected_rate(930, 1100, LABELS)
    assert found.rate == pytest.approx(930 / 1100 * 70 / 80 + 170 / 1100 * 5 / 20)
    assert found.ci95[0] < found.rate < found.ci95[1] < 930 / 1100 + 0.01
    assert found.labels == 100


def test_weights_matter_only_within_a_verdict():
    by_verdict = [label._replace(weight=40 if label.judge_passed else 1) for label in LABELS]
    assert corrected_rate(930, 1100, by_verdict) == corrected_rate(930, 1100, LABELS)
    assert corrected_rate(99, 99, [Labelled(True, 1, 3), Labelled(True, 0)]).rate == 0.75


def test_a_tied_vote_is_half_a_pass():
    assert corrected_rate(99, 99, [Labelled(True, 0.5), Labelled(True, 1)]).rate == 0.75


def test_a_verdict_with_no_label_may_be_wholly_right_or_wrong():
    low, high = corrected_rate(600, 1000, [Labelled(True, 1)] * 100).ci95
    assert (low < 0.6, high) == (True, 1)
    assert corrected_rate(600, 1000, []) is None


@pytest.mark.parametrize("passed", [True, False])
@pytest.mark.parametrize("truth", [0, 0.5, 1])
@pytest.mark.parametrize("judged", [1, 10**9])
def test_one_label_gives_a_wide_interval(passed, truth, judged):
    found = corrected_rate(judged * passed, judged, [Labelled(passed, truth)])
    assert 0 <= found.ci95[0] <= found.rate == truth <= found.ci95[1] <= 1
    assert width(found) > 0.9


def test_the_advised_labels_halve_the_interval():
    found = corrected_rate(16_000, 20_000, LABELS)
    assert 200 < found.more_to_halve < 400
    assert bench.halving(
        Setting("random", "good", 100, 0.8, 20_000), np.random.default_rng(0)
    ) == pytest.approx(0.5, abs=0.04)
    assert corrected_rate(160, 200, LABELS).more_to_halve is None


@pytest.mark.parametrize(
    ("passed", "judged", "label"),
    [
        (0, 9, Labelled(True, 1)),
        (9, 9, Labelled(False, 1)),
        (10, 9, Labelled(True, 1)),
        (5, 9, Labelled(True, 2)),
        (5, 9, Labelled(True, math.nan)),
        (5, 9, Labelled(True, 1, 0)),
    ],
)
def test_impossible_input_is_refused(passed, judged, label):
    with pytest.raises(ValueError, match=r"cannot include|a label needs"):
        corrected_rate(passed, judged, [label])


def test_exact_coverage_with_a_judge_that_passes_everything():
    rates = np.linspace(0.5, 0.97, 471)
    for labels in range(30, 301):
        seen = Share(np.arange(labels + 1) / labels, labels)
        _, low, high = joined(Share(1.0, 20_000), seen, Share(0.5, 0))
        first, last = np.searchsorted(high, rates), np.searchsorted(low, rates, "right") - 1
        assert min(bdtr(last, labels, rates) - bdtr(first - 1, labels, rates)) >= 0.93


@pytest.mark.parametrize("design", bench.DESIGNS)
@pytest.mark.parametrize("judge", ["good", "lenient", "useless"])
def test_simulated_coverage(design, judge):
    rng = np.random.default_rng(0)
    for labels, rate, judged in [(30, 0.95, 2000), (100, 0.5, 105)]:
        runs = draw(Setting(design, judge, labels, rate, judged), 2000, rng)
        estimates = shipped(runs)
        assert coverage(estimates, rate) >= 0.93
        for run in range(5):
            found = corrected_rate(*bench.one_run(runs, run))
            assert (found.rate, *found.ci95) == pytest.approx([each[run] for each in estimates])


@pytest.mark.parametrize(("labels", "rate"), [(30, 0.5), (30, 0.97), (300, 0.97)])
def test_a_good_judge_narrows_the_interval(labels, rate):
    runs = draw(Setting("random", "good", labels, rate, 2000), 2000, np.random.default_rng(0))
    corrected, alone = bench.widths(runs)
    assert corrected < alone
