"""How each measure moved between two runs, on the items in both, and whether that is noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from spanscore.analysis.history.measures import Measure, Measured
from spanscore.evals.pairing import Pairing
from spanscore.stats.clusters import spread, sums_and_sizes
from spanscore.stats.differences import Difference, Paired, paired_means, paired_rates, rate_sample
from spanscore.stats.distributions import NORMAL
from spanscore.stats.significance import holm, mcnemar

Certainty = Literal["sure", "likely", "untested", "noise"]

ALPHA = 0.05
FEWEST_TO_TEST = 6  # five that all move one way do so by chance more than one time in twenty
LEAST_UNTESTED = 0.03

_NEWEST_STEPS = 5  # among many, some would be likely by chance alone
_ROUNDING = 1e-9


@dataclass
class Shift:
    measure: Measure
    old: float
    new: float
    items: int
    difference: Difference
    p: float | None  # two-sided, before any correction; None with too few items for a test
    certainty: Certainty = "noise"


def shifts_between(old: Measured, new: Measured, pairing: Pairing) -> Iterator[Shift]:
    for measure, after in new.columns.items():
        before = old.columns.get(measure)
        if before is None or (_says_no_more(measure, old) and _says_no_more(measure, new)):
            continue
        paired = pairing.differences(before, after)
        is_rate = measure.kind == "pass_rate"
        if difference := (paired_rates if is_rate else paired_means)(paired):
            values = (after[n] for n, o in pairing.pairs.items() if before[o] is not None)
            now = fmean(value for value in values if value is not None)
            p = _p_value(paired, is_rate=is_rate)
            yield Shift(
                measure, now - difference.value, now, len(paired.differences), difference, p
            )


def weigh(steps: Sequence[Sequence[Shift]]) -> None:
    """Set each certainty: `likely` allows for its step's measures, and `sure` for every step's.

    The newest step comes first.
    """

    def mark(shifts: Sequence[Shift], certainty: Certainty) -> None:
        tested = [shift for shift in shifts if shift.p is not None]
        for shift, p in zip(tested, holm([shift.p or 0 for shift in tested]), strict=True):
            if p < ALPHA:
                shift.certainty = certainty

    everything = [shift for step in steps for shift in step]
    for step in [step for step in steps if step][:_NEWEST_STEPS]:
        mark(step, "likely")
    mark(everything, "sure")
    for shift in everything:
        if shift.p is None and abs(shift.difference.value) > LEAST_UNTESTED + _ROUNDING:
            shift.certainty = "untested"


def _says_no_more(measure: Measure, run: Measured) -> bool:
    """As the mean of bare passes and failures does, or the pass rate of the only stage."""
    if measure.kind == "mean":
        return run.columns[measure] == run.columns[Measure("pass_rate", measure.stage)]
    return measure.kind == "pass_rate" and list(run.outcomes.stages) == [measure.stage]


def _p_value(paired: Paired, *, is_rate: bool) -> float | None:
    from scipy.special import stdtr

    sums, _ = sums_and_sizes(*paired)
    if len(sums) < FEWEST_TO_TEST:
        return None
    moved = [one for one in sums if abs(one) > _ROUNDING]
    # No test can be surer than one that found every cluster that moved to have moved one way.
    floor = mcnemar(len(moved), 0).two_sided
    if is_rate:
        return max(floor, 2 * NORMAL.cdf(-abs(rate_sample(paired).z(0))))
    around = spread(*paired)
    if not (around and around.error):
        return floor
    t = abs(fmean(paired.differences)) / around.error
    return max(floor, 2 * float(stdtr(around.degrees, -t)))
