"""How often the interval of a corrected pass rate covers the truth, beside its rivals'.

python benchmarks/corrected_rates.py

Each run draws a new population and labels a sample of it. A setting that covers less than 95% in
the first runs is measured afresh with many more. It fails if any covers less than 93%.
"""

import sys
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanscore.stats.correction import Labelled, Share, corrected_rate, joined
from spanscore.stats.distributions import Z_95
from spanscore.stats.intervals import wilson

Array = NDArray[Any]
Estimate = tuple[Any, Any, Any]

RUNS, CLOSE_RUNS = 2000, 20_000
LABELS = (30, 50, 100, 300)
RATES = (0.5, 0.7, 0.8, 0.85, 0.9, 0.92, 0.95, 0.97)
# The share of true passes that each judge passes, and of true failures that it fails.
JUDGES = {
    "perfect": (1.0, 1.0),
    "good": (0.95, 0.9),
    "good, a little lenient": (0.97, 0.8),
    "poor": (0.8, 0.6),
    "harsh": (0.6, 0.95),
    "lenient": (0.99, 0.2),
    "useless": (0.7, 0.3),
    "passes all": (1.0, 0.0),
}
# Half of the labels come from a stratum with this share of the items, and this of the failures.
STRATA = {"small hard stratum": (0.2, 0.4), "small easy stratum": (0.1, 0.0)}
DESIGNS = ("random", "by verdict", *STRATA)


class Setting(NamedTuple):
    design: str
    judge: str
    labels: int
    rate: float
    judged: int


class Runs(NamedTuple):
    """Counts by [stratum, judge passed, truly passed, run], and weights by [stratum, run]."""

    population: Array
    sample: Array
    weights: Array


def draw(setting: Setting, runs: int, rng: np.random.Generator) -> Runs:
    sensitivity, specificity = JUDGES[setting.judge]
    verdicts = np.array([[specificity, 1 - sensitivity], [1 - specificity, sensitivity]])
    truths = np.array([1 - setting.rate, setting.rate])
    items, failures = STRATA.get(setting.design, (0.0, 0.0))
    first = np.array([failures * truths[0], items - failures * truths[0]])
    chances = np.array([verdicts * first, verdicts * (truths - first)])
    if setting.design == "by verdict":
        chances = np.eye(2)[:, :, None] * verdicts * truths
    population = rng.multinomial(setting.judged, chances.ravel(), runs).T.reshape(2, 4, runs)
    sizes = population.sum(axis=1)
    from_first = np.clip(setting.labels // 2, setting.labels - sizes[1], sizes[0])
    taken = np.array([from_first, setting.labels - from_first])
    sample, wanted, left = np.zeros_like(population), taken, sizes
    for cell in range(4):
        left = left - population[:, cell]
        sample[:, cell] = rng.hypergeometric(population[:, cell], left, wanted)
        wanted = wanted - sample[:, cell]
    shape = (2, 2, 2, runs)
    return Runs(population.reshape(shape), sample.reshape(shape), sizes / np.maximum(taken, 1))


def one_run(runs: Runs, run: int) -> tuple[int, int, list[Labelled]]:
    """The arguments of `corrected_rate`."""
    labels = [
        Labelled(bool(verdict), truth, float(runs.weights[stratum, run]))
        for (stratum, verdict, truth), count in np.ndenumerate(runs.sample[..., run])
        for _ in range(count)
    ]
    population = runs.population[..., run]
    return int(population[:, 1].sum()), int(population.sum()), labels


def shipped(runs: Runs) -> Estimate:
    """`corrected_rate` of all runs at once."""
    shares = []
    for verdict in (1, 0):
        counts = runs.sample[:, verdict]
        total, squares, cubes = ((counts.sum(1) * runs.weights**k).sum(0) for k in (1, 2, 3))
        passes = (counts[:, 1] * runs.weights).sum(0)
        with np.errstate(invalid="ignore"):
            rate, trials = passes / total, total * squares / cubes
        shares.append(Share(np.nan_to_num(rate, nan=0.5), np.nan_to_num(trials)))
    judged = runs.population.sum((0, 1, 2))
    return joined(Share(runs.population[:, 1].sum((0, 1)) / judged, judged), *shares)


def ppi(table: Array, passed: Any, unlabelled: Any) -> tuple[Any, Estimate]:
    """PPI++'s weight and estimate (Angelopoulos et al. 2023). `table` is [judge][truth]."""
    labels = table.sum((0, 1))
    truth, judge, both = table[:, 1].sum(0) / labels, table[1].sum(0) / labels, table[1, 1] / labels
    everything, rest = labels + unlabelled, passed / unlabelled
    pooled = (judge * labels + passed) / everything
    spread = pooled * (1 - pooled) * everything / (everything - 1) * (1 + labels / unlabelled)
    covariance = both - truth * judge
    weight = np.clip(covariance / np.maximum(spread, 1e-12), 0, 1)
    residual = truth * (1 - truth) - 2 * weight * covariance + weight**2 * judge * (1 - judge)
    variance = weight**2 * rest * (1 - rest) / unlabelled + np.maximum(residual, 0) / labels
    return weight, _normal(truth + weight * (rest - judge), variance)


def rogan_gladen(table: Array, passed: Any, unlabelled: Any) -> tuple[Any, Any, Estimate]:
    """Sensitivity, specificity and the estimate (Rogan and Gladen 1978), NaN where it refuses."""
    failures, passes = table.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        sensitivity, specificity = table[1, 1] / passes, table[0, 0] / failures
        skill, rest = sensitivity + specificity - 1, passed / unlabelled
        skill = np.where(skill > 0.05, skill, np.nan)
        rate = np.clip((rest + specificity - 1) / skill, 0, 1)
        variance = rest * (1 - rest) / unlabelled
        variance += rate**2 * sensitivity * (1 - sensitivity) / passes
        variance += (1 - rate) ** 2 * specificity * (1 - specificity) / failures
    return sensitivity, specificity, _normal(rate, variance / skill**2)


def _normal(rate: Any, variance: Any) -> Estimate:
    return rate, rate - Z_95 * np.sqrt(variance), rate + Z_95 * np.sqrt(variance)


def rivals(runs: Runs, rng: np.random.Generator) -> dict[str, Estimate]:
    """The methods for a plain random sample."""
    table, everything = runs.sample.sum(0), runs.population.sum(0)
    rest = everything - table
    others = table, rest[1].sum(0), rest.sum((0, 1))
    pairs = [everything.sum(1), table[1], table[0]]
    judge, a, b = (rng.beta(yes + 0.5, no + 0.5, (1000, len(no))) for no, yes in pairs)
    middle, low, high = np.quantile(judge * a + (1 - judge) * b, (0.5, 0.025, 0.975), axis=0)
    return {
        "PPI++": ppi(*others)[-1],
        "Rogan-Gladen": rogan_gladen(*others)[-1],
        "stratified Beta": (middle, low, high),
    }


def coverage(estimate: Estimate, truth: float) -> float:
    """Among the runs in which the method gave an interval."""
    _, low, high = estimate
    return float(np.mean(((low <= truth) & (truth <= high))[~np.isnan(low)]))


def widths(runs: Runs) -> tuple[float, float]:
    """The mean width of the corrected interval, and of Wilson's for the labels alone."""
    _, low, high = shipped(runs)
    labels = int(runs.sample[..., 0].sum())
    alone = np.array([wilson(passes, labels) for passes in range(labels + 1)])
    return float(np.mean(high - low)), float(
        np.diff(alone)[runs.sample[:, :, 1].sum((0, 1))].mean()
    )


def measure(setting: Setting, rng: np.random.Generator) -> float:
    first = coverage(shipped(draw(setting, RUNS, rng)), setting.rate)
    return (
        first if first >= 0.95 else coverage(shipped(draw(setting, CLOSE_RUNS, rng)), setting.rate)
    )


def halving(setting: Setting, rng: np.random.Generator) -> float:
    """The mean ratio of the widths after and before taking the advised number of labels."""
    runs, ratios = draw(setting, 100, rng), []
    for run in range(100):
        found = corrected_rate(*one_run(runs, run))
        if found and found.more_to_halve:
            grown = setting._replace(labels=setting.labels + found.more_to_halve)
            ratios.append(widths(draw(grown, 20, rng))[0] / (found.ci95[1] - found.ci95[0]))
    return float(np.mean(ratios))


def main() -> int:
    rng, failed = np.random.default_rng(7), False
    for design in DESIGNS:
        settings = [
            Setting(design, judge, labels, rate, judged)
            for judge, labels, rate in product(JUDGES, LABELS, RATES)
            for judged in (labels + 5, 1000, 20_000)
        ]
        found = sorted((measure(setting, rng), setting) for setting in settings)
        least, worst = found[0]
        average = np.mean([covered for covered, _ in found])
        print(f"{len(found)} settings: mean {average:.1%}, least {least:.1%}, {worst}", flush=True)
        failed |= least < 0.93
    for judge, labels, rate in product(list(JUDGES)[1:4], (30, 100, 300), (0.5, 0.8, 0.9, 0.97)):
        setting = Setting("random", judge, labels, rate, 2000)
        runs = draw(setting, RUNS, rng)
        methods = {"corrected": shipped(runs), **rivals(runs, rng)}
        covered = ", ".join(f"{name} {coverage(each, rate):.1%}" for name, each in methods.items())
        own, alone = widths(draw(setting, CLOSE_RUNS, rng))
        print(f"{judge}, {labels}, {rate}: width {own:.3f}, Wilson's {alone:.3f}; {covered}")
        failed |= judge.startswith("good") and own >= alone
    for labels, rate in product((30, 100), (0.5, 0.8, 0.97)):
        ratio = halving(Setting("random", "good", labels, rate, 20_000), rng)
        print(f"{labels}, {rate}: the advised labels multiply the width by {ratio:.2f}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
