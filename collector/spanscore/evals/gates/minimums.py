"""Minimum pass rates and means: of the run, of a stage, and of each item."""

import math
from collections.abc import Iterable, Iterator, Sequence

from spanscore.evals.gates.verdict import Check, brief_id
from spanscore.evals.outcomes import Outcomes, pass_rate
from spanscore.evals.packs.schema import Gate, StageGate
from spanscore.evals.totals import Tally, Totals
from spanscore.evals.wording import counted, listed


def minimums(gate: Gate, tally: Tally) -> Iterator[Check]:
    if gate.min_pass_rate is not None:
        unfinished = tally.capped["skipped"]
        yield _rate("pass rate", "items", gate.min_pass_rate, tally.items(), unfinished)
    stages = tally.stages()
    if gate.min_mean is not None:
        unknown = sum(stage.errors for stage in stages.values()) + tally.capped_scores.total()
        yield _mean("mean", "The mean score", gate.min_mean, tally.scores(), unknown)
    for name, own in gate.stages.items():
        yield from _of_stage(name, own, tally, stages[name])


def evidence(tally: Tally, covered: Iterable[str]) -> Iterator[Check]:
    for stage in filter(set(covered).__contains__, tally.blind_stages()):
        reason = f"The stage {stage!r} was skipped for want of evidence on every item."
        yield Check(f"evidence for {stage}", None, reason)


def each_item(minimum: float, outcomes: Outcomes) -> Check:
    def below(error: str) -> list[str]:
        return [
            f"{brief_id(id_)} ({tries.count('p')} of {len(tries) - tries.count('s')})"
            for id_, tries in zip(outcomes.ids, outcomes.tries(), strict=True)
            if (rate := pass_rate(tries, error)) is not None and rate < minimum
        ]

    name, share = "pass rate of each item", f"{minimum * 100:g}% of"
    if failing := below("p"):
        told = f"{counted(len(failing), 'item')} passed under {share} the time: {listed(failing)}."
        return Check(name, False, told)
    if doubtful := below("f"):
        told = f"Errors decide whether these pass {share} the time: {listed(doubtful)}."
        return Check(name, None, told)
    return Check(name, True, f"Every item passed at least {share} the time.")


def _of_stage(name: str, gate: StageGate, tally: Tally, totals: Totals) -> Iterator[Check]:
    unfinished = tally.capped_scores[name]
    if gate.min_pass_rate is not None:
        what = f"scores of {name!r}"
        yield _rate(f"pass rate of {name}", what, gate.min_pass_rate, totals, unfinished)
    if gate.min_mean is not None:
        what, unknown = f"The mean of {name!r}", totals.errors + unfinished
        yield _mean(f"mean of {name}", what, gate.min_mean, tally.scores(name), unknown)


def _rate(name: str, what: str, minimum: float, totals: Totals, unfinished: int) -> Check:
    passed, errors = totals.passed, totals.errors
    if not (scored := passed + totals.failed + errors):
        return Check(name, None, f"All the {what} were skipped.")
    told, least = f"{passed} of {scored} {what} passed", f"the minimum of {minimum * 100:g}%"
    if (passed + errors + unfinished) / (scored + unfinished) < minimum:
        even = f", even if the {errors} with errors had passed" if errors else ""
        return Check(name, False, f"{told}: below {least}{even}.")
    if passed / scored < minimum:
        rest = f"{errors} had errors" if errors else f"{unfinished} are unfinished"
        return Check(name, None, f"{told} and {rest}, which decide whether {least} is met.")
    return Check(name, True, f"{told}, which meets {least}.")


def _mean(name: str, what: str, minimum: float, scores: Sequence[float], unknown: int) -> Check:
    """An unknown score may be anything from 0 to 1, or as far beyond as the known ones go."""
    if not scores:
        return Check(name, None, f"{what} is unknown: there is no score.")

    def mean_with(guess: float) -> float:
        size = len(scores) + unknown
        return round(math.fsum(score / size for score in scores) + guess * unknown / size, 12)

    told = f"{what} is {math.fsum(score / len(scores) for score in scores):.4g}"
    if mean_with(max(1, *scores)) < minimum:
        return Check(name, False, f"{told}: below the minimum of {minimum:g}.")
    if mean_with(min(0, *scores)) < minimum:
        lacking = f"with {counted(unknown, 'score')} unknown"
        return Check(name, None, f"{told} {lacking}, which leaves the minimum of {minimum:g} open.")
    return Check(name, True, f"{told}, which meets the minimum of {minimum:g}.")
