"""False alarms and delays of the drift detector, with its baseline learnt from the data.

python benchmarks/drift_alarms.py

It fails if false alarms pass their bound, or if with the default settings a rise from 5% to 15%
takes more than 300 traces to catch.
"""

import sys
from collections.abc import Iterator
from itertools import islice, pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from spanscore.stats.drift import LEARN, ONE_IN, REFINE_UNTIL, RISES, Drift

Array = NDArray[Any]

BASELINES = (0.005, 0.02, 0.05, 0.15, 0.3)
RUNS = 2000
PATIENCE = 5000


def rows(rng: np.random.Generator, runs: int, *parts: tuple[Any, int]) -> Iterator[Array]:
    """The next value of every stream, from (rate, length) pairs."""
    return (rng.random(runs) < rate for rate, length in parts for _ in range(length))


def first_alarms(streams: Iterator[Array], one_in: float, learn: int) -> Array:
    """After how many watched values `Drift` first alarms on each stream, or infinity.

    It is `Drift` for thousands of streams at once. A test holds the two to the same results.
    """
    failures = np.sum(list(islice(streams, learn)), axis=0)
    runs, gains = len(failures), np.array(RISES)[:, None] - 1
    count, alarms = np.full(runs, learn), np.full(runs, np.inf)
    sums, evidence = np.zeros((len(RISES), runs)), np.ones(runs)
    held, held_failures = np.zeros(runs, int), np.zeros(runs, int)
    stakes = 1 + gains * _ceilings(failures, count, one_in)
    for time, values in enumerate(streams, 1):
        ratios = (1 + gains * values) / stakes
        sums = (sums + 1) * ratios
        if len(fired := np.flatnonzero(values & (sums.sum(axis=0) >= one_in * len(RISES)))):
            alarms[fired], sums[:, fired] = np.minimum(alarms[fired], time), 0
        evidence = np.minimum(evidence * ratios[0], 1e300 / RISES[0])
        held, held_failures = held + 1, held_failures + values
        cleared = evidence <= 1
        at = np.flatnonzero(cleared & (count < REFINE_UNTIL))
        count[at] += held[at]
        failures[at] += held_failures[at]
        stakes[:, at] = 1 + gains * _ceilings(failures[at], count[at], one_in)
        evidence = np.maximum(evidence, 1)
        held, held_failures = held * ~cleared, held_failures * ~cleared
    return alarms


def _ceilings(failures: Array, count: Array, one_in: float) -> Array:
    z, seen = -ndtri(np.minimum(0.16, 15 * count / one_in)), np.minimum(failures + 1, count)
    reach = z * np.sqrt(seen * (1 - seen / count) + z * z / 4)
    return np.asarray(np.clip((seen + z * z / 2 + reach) / (count + z * z), 1 / one_in, 1))


def changes(drift: Drift, rng: np.random.Generator, *parts: tuple[float, int]) -> list[int]:
    """The places in one stream at which an alarm began or ended."""
    values = np.concatenate([rng.random(length) < rate for rate, length in parts]).tolist()
    alarmed = [False, *(drift.add(value) == "alarmed" for value in values)]
    return [place for place, (before, after) in enumerate(pairwise(alarmed), 1) if before != after]


def false_alarms(rng: np.random.Generator) -> bool:
    worst = 0.0
    for one_in, learn in product((10_000, ONE_IN), (100, LEARN)):
        rates = np.repeat(BASELINES, RUNS)
        alarms = first_alarms(rows(rng, len(rates), (rates, learn + one_in)), one_in, learn)
        for rate, times in zip(BASELINES, alarms.reshape(-1, RUNS), strict=True):
            chances = {part: np.mean(times <= one_in * part) for part in (0.01, 0.03, 0.1, 0.3, 1)}
            worst = max(worst, *(float(chance / part) for part, chance in chances.items()))
            shown = ", ".join(f"{one_in * part:,.0f}: {c:.1%}" for part, c in chances.items())
            print(f"1 in {one_in:,}, learn {learn}, {rate:.1%}: alarm within {shown}", flush=True)
    for rate in BASELINES:
        runs = [changes(Drift(10_000), rng, (rate, LEARN + 30_000)) for _ in range(40)]
        count = sum(len(run[::2]) for run in runs)
        worst = max(worst, count / 120)
        print(f"1 in 10,000, {rate:.1%}: {count} alarms in 1,200,000 traces, of 120 allowed")
    return worst <= 1


def delays(rng: np.random.Generator) -> bool:
    quick = True
    cases = [(ONE_IN, 0.05, 0.15), (ONE_IN, 0.05, 0.4), (10_000, 0.05, 0.4), (ONE_IN, 0.05, 0.1)]
    cases += [(ONE_IN, 0.0, 0.05), (ONE_IN, 0.3, 0.5)]
    for (one_in, before, after), learn in product(cases, (100, 200, 500, LEARN, 5000)):
        times = first_alarms(rows(rng, RUNS, (before, learn), (after, PATIENCE)), one_in, learn)
        mean, missed = times[np.isfinite(times)].mean(), np.isinf(times).mean()
        case = f"1 in {one_in:,}, {before:.0%} to {after:.0%}, learn {learn}"
        print(f"{case}: mean delay {mean:.0f}, missed {missed:.1%}", flush=True)
        if (one_in, before, after, learn) == (ONE_IN, 0.05, 0.15, LEARN):
            quick = mean <= 300 and not missed
    return quick


def episodes(rng: np.random.Generator) -> None:
    for before, during in ((0.05, 0.15), (0.05, 0.1), (0.05, 0.4), (0.005, 1.0)):
        parts = (before, LEARN), (during, 3000), (before, 3000)
        runs = [changes(Drift(), rng, *parts) for _ in range(200)]
        ends = [run[1] - LEARN - 3000 for run in runs if len(run) == 2 and run[1] > LEARN + 3000]
        print(
            f"{before:.1%} to {during:.0%} and back: {len(ends)} of 200 fired once and then ended,"
            f" on average {np.mean(ends):.0f} traces after; {sum(len(run) > 2 for run in runs)}"
            " fired again"
        )


def main() -> int:
    quick = delays(np.random.default_rng(1))
    episodes(np.random.default_rng(2))
    return int(not (false_alarms(np.random.default_rng(3)) and quick))


if __name__ == "__main__":
    sys.exit(main())
