"""Measures how often the statistics are wrong.

The tests run small parts of this. `python -m tests.stats.error_rates` runs all of it, and prints
the figures of docs/statistics.md.
"""

from functools import cache, partial
from itertools import product

import numpy as np
from scipy.special import gammaln, xlogy

from spanscore.stats.differences import Paired, rate_sample
from spanscore.stats.distributions import NORMAL, Z_95
from spanscore.stats.intervals import clustered_wilson, mean_interval
from spanscore.stats.margin import within_margin

ITEMS = (30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
MARGINS = (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2)
FIX_RATES = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def flips(items, broken, fixed):
    return Paired([-1] * broken + [1] * fixed + [0] * (items - broken - fixed))


@cache
def most_broken(items, margin, z, fixed):
    """The most broken items with which the statistic stays above z, or -1."""
    broken = min(most_broken(items, margin, z, fixed - 1), items - fixed) if fixed else -1
    while broken + fixed < items and rate_sample(flips(items, broken + 1, fixed)).z(-margin) > z:
        broken += 1
    return broken


def chance_above(z, items, margin, break_rate, fix_rate):
    """The exact chance that the statistic exceeds z: a sum over every count of flips."""
    chance, seen, same_rate = 0, 0, max(0, 1 - break_rate - fix_rate)
    for fixed in range(items + 1):
        broken = np.arange(items - fixed + 1)
        cells = ((broken, break_rate), (fixed, fix_rate), (broken[::-1], same_rate))
        logs = sum(xlogy(count, rate) - gammaln(count + 1) for count, rate in cells)
        chances = np.exp(logs + gammaln(items + 1))
        chance += chances[: most_broken(items, margin, z, fixed) + 1].sum()
        seen += chances.sum()
        if seen > 1 - 1e-7:
            break
    return chance


def at_the_margin(margin, fix_rate):
    """The rates of breaks and fixes. At most, every item flips."""
    fix_rate = min(fix_rate, (1 - margin) / 2)
    return margin + fix_rate, fix_rate


def false_pass(items, margin, fix_rate):
    return chance_above(Z_95, items, margin, *at_the_margin(margin, fix_rate))


def false_alarm(items, margin, fix_rate, stages):
    """The chance that any of some independent stages, each just at the margin, is called worse."""
    z = NORMAL.inv_cdf(0.025 / stages)
    return 1 - chance_above(z, items, margin, *at_the_margin(margin, fix_rate)) ** stages


def unchanged_pass(items, margin, discordance):
    return chance_above(Z_95, items, margin, discordance / 2, discordance / 2)


# Each system below loses exactly `loss` of its pass rate, on average.


def averaged(random, old, new):
    return (random.binomial(5, new) - random.binomial(5, old)) / 5


def every_item_slips(random, items, loss):
    chances = random.beta(4, 1, items)
    return Paired(averaged(random, chances, chances * (1 - loss / 0.8)).tolist())


def rare_item_collapses(random, items, loss, gain=0.0):
    others = averaged(random, np.full(items, 0.98 - gain), np.full(items, 0.98))
    collapsed = random.rand(items) < (loss + gain) / (1 + gain)
    return Paired(np.where(collapsed, -1, others).tolist())


def session_sizes(random, items):
    """Log-normal, with a mean near 6 turns, and adding up to `items`."""
    ends = np.ceil(random.lognormal(1, 1.2, items)).cumsum().astype(int)
    return np.diff([0, *ends[ends < items], items])


def in_sessions(changes, sizes):
    return Paired(changes.repeat(sizes).tolist(), np.arange(len(sizes)).repeat(sizes).tolist())


def sessions_flip(random, items, loss, fix_rate=0.0, equal=False):
    sizes = np.full(items // 5, 5) if equal else session_sizes(random, items)
    chances = [loss + fix_rate, 1 - loss - 2 * fix_rate, fix_rate]
    return in_sessions(random.choice([-1, 0, 1], len(sizes), p=chances), sizes)


def long_sessions_break(random, items, loss):
    """The loss is shared out so that seeing none of it is as likely as can be."""
    sizes = np.sort(session_sizes(random, items))[::-1]
    safe = ((sizes.cumsum() - loss * items) / np.arange(1, len(sizes) + 1)).max()
    return in_sessions(-(random.rand(len(sizes)) > safe / sizes).astype(int), sizes)


def one_huge_session_breaks(random, items, loss):
    huge = int(loss * items / 0.85) + 1
    others = random.choice([-1, 0, 1], items - huge, p=[0.05, 0.9, 0.05])
    changes = np.array([-int(random.rand() < loss * items / huge), *others])
    return in_sessions(changes, [huge] + [1] * len(others))


SYSTEMS = {
    "every item slips": every_item_slips,
    "a rare item collapses": rare_item_collapses,
    "a rare item collapses as others gain": partial(rare_item_collapses, gain=0.05),
    "equal sessions flip": partial(sessions_flip, fix_rate=0.1, equal=True),
    "sessions break": sessions_flip,
    "sessions flip both ways": partial(sessions_flip, fix_rate=0.2),
    "long sessions break": long_sessions_break,
    "one huge session breaks": one_huge_session_breaks,
}


def simulated_z(system, items, margin, runs, loss=None):
    random = np.random.RandomState(items)
    samples = (system(random, items, margin if loss is None else loss) for _ in range(runs))
    return np.array([rate_sample(paired).z(-margin) for paired in samples])


def pass_after_advice(paired, margin, runs, share=1.0):
    """How often a fresh suite passes, with a share of the advised size, drawn from `paired`."""
    random, items = np.random.RandomState(1), len(paired.differences)
    advised = items + within_margin({"stage": paired}, margin)["stage"].more_items
    labels = np.array(paired.clusters or range(items))
    clusters = [np.array(paired.differences)[labels == label].tolist() for label in set(labels)]
    passes = 0
    for _ in range(runs):
        drawn = random.randint(len(clusters), size=round(share * advised / items * len(clusters)))
        suite = [(value, label) for label, at in enumerate(drawn) for value in clusters[at]]
        passes += rate_sample(Paired(*zip(*suite, strict=True))).z(-margin) > Z_95
    return passes / runs


UNSURE = {
    "10% discordance": (flips(100, 5, 5), 0.05),
    "losses alone": (flips(100, 5, 0), 0.1),
    "a net gain": (flips(30, 2, 4), 0.05),
    "repeats": (Paired([-0.4, -0.2, 0, 0, 0, 0, 0, 0.2, 0.2, 0] * 4), 0.1),
    "sessions": (in_sessions(np.array([-1, 1] + [0] * 18), np.array([3, 3] + [1, 2, 5] * 6)), 0.1),
    "uneven sessions": (in_sessions(np.zeros(24), np.array([20, 12, 8] + [1, 2, 5] * 7)), 0.2),
}

CHANCES = {
    "independent": (0.8, lambda random, count: 0.8),
    "varied": (0.8, lambda random, count: random.beta(1.6, 0.4, count)),
    "all or nothing": (0.9, lambda random, count: random.rand(count) < 0.9),
    "a few always fail": (0.99 * 0.88, lambda random, count: 0.99 * (random.rand(count) < 0.88)),
}


def cluster_sizes(random, count, equal):
    return np.full(count, 10) if equal else np.ceil(random.lognormal(1, 1.2, count)).astype(int)


def rate_coverage(count, equal, kind, runs):
    random, (truth, chances), covered = np.random.RandomState(count), CHANCES[kind], 0
    for _ in range(runs):
        sizes = cluster_sizes(random, count, equal)
        passes = random.binomial(sizes, chances(random, count))
        low, high = clustered_wilson(zip(passes.tolist(), sizes.tolist(), strict=True))
        covered += low <= truth <= high
    return covered / runs


def mean_coverage(count, equal, runs, skewed=False):
    random, covered = np.random.RandomState(count), 0
    for _ in range(runs):
        values = random.lognormal(size=count) - np.exp(0.5) if skewed else random.randn(count)
        low, high = mean_interval(*in_sessions(values, cluster_sizes(random, count, equal)))
        covered += low <= 0 <= high
    return covered / runs


def report(name, rates):
    print(f"{name}: {min(rates):.1%} to {max(rates):.1%}", flush=True)


def main(runs=4000):
    grid = list(product(ITEMS, MARGINS, FIX_RATES))
    report("flips, passed", [false_pass(*point) for point in grid])
    for stages in (1, 8):
        report(f"flips, failed in {stages}", [false_alarm(*point, stages) for point in grid])
    for items, discordance in product((100, 200, 500, 1000), (0, 0.02, 0.1, 0.2)):
        print(f"unchanged, {items}, {discordance}: {unchanged_pass(items, 0.05, discordance):.1%}")
    for name, system in SYSTEMS.items():
        points = product((30, 100, 300, 1000), (0.02, 0.05, 0.2))
        scores = [simulated_z(system, *point, runs) for point in points]
        report(f"{name}, passed", [(z > Z_95).mean() for z in scores])
        for stages in (1, 8):
            bar = NORMAL.inv_cdf(0.025 / stages)
            report(f"{name}, failed in {stages}", [1 - (z > bar).mean() ** stages for z in scores])
    for items, margin in product((500, 2000, 5000, 20_000), (0.05, 0.1)):
        z = simulated_z(sessions_flip, items, margin, runs // 10, loss=0)
        print(f"unchanged sessions, {items}, {margin}: {(z > Z_95).mean():.1%}")
    for name, case in UNSURE.items():
        print(f"after advice, {name}: {pass_after_advice(*case, runs):.1%}")
    for count, equal in product((5, 10, 30, 200), (True, False)):
        where = f"{count} {'equal' if equal else 'unequal'} clusters"
        report(f"rate, {where}", [rate_coverage(count, equal, kind, runs) for kind in CHANCES])
        normal, skewed = (mean_coverage(count, equal, runs, skew) for skew in (False, True))
        print(f"mean, {where}: {normal:.1%}, skewed {skewed:.1%}")


if __name__ == "__main__":
    main()
