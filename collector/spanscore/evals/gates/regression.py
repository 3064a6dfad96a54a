"""A run against its baseline: no item newly broken, or no worse by more than a margin."""

from collections.abc import Collection, Iterator

from spanscore.evals.gates.verdict import Check, brief_id
from spanscore.evals.outcomes import ITEMS, Outcomes
from spanscore.evals.pairing import Pairing
from spanscore.evals.wording import counted, listed
from spanscore.stats.margin import within_margin


def flaky(pairing: Pairing, again: Outcomes) -> list[str]:
    """The newly broken items that, on one of their further tries, passed all that they broke."""

    def recovered(place: int, stages: list[str]) -> bool:
        tries = (again.tries(stage)[place] for stage in stages or [ITEMS])
        return any(set(one) == {"p"} for one in zip(*tries, strict=True))

    return [id_ for place, id_ in enumerate(again.ids) if recovered(place, pairing.broken[id_])]


def against_baseline(
    pairing: Pairing, margin: float | None, excused: Collection[str]
) -> Iterator[Check]:
    if not pairing.pairs:
        yield Check("baseline", None, "No item has the id or the content of one in the baseline.")
    elif margin is None:
        yield _none_broken(pairing, excused)
    else:
        yield from _within(pairing, margin)


def _none_broken(pairing: Pairing, excused: Collection[str]) -> Check:
    name = "nothing newly broken"
    if broken := [brief_id(id_) for id_ in pairing.broken if id_ not in excused]:
        return Check(name, False, f"{counted(len(broken), 'item')} newly broke: {listed(broken)}.")
    if doubtful := list(map(brief_id, pairing.unproven)):
        told = f"{counted(len(doubtful), 'item')} passed in the baseline, and now had an error or"
        return Check(name, None, f"{told} no score: {listed(doubtful)}.")
    if not pairing.paired().differences:
        return Check(name, None, "No item passed or failed both here and in the baseline.")
    but = f", but for {counted(len(excused), 'flaky one')}" if excused else ""
    matched = counted(len(pairing.pairs), "matched item")
    return Check(name, True, f"Nothing newly broke among the {matched}{but}.")


def _within(pairing: Pairing, margin: float) -> Iterator[Check]:
    # One stage alone is the items over again, and one that never ran in the baseline shows nothing.
    stages = [stage for stage in pairing.stages if pairing.paired(stage, "f").differences]
    stages = [ITEMS, *(stages if len(pairing.new.stages) > 1 else ())]
    at_worst = within_margin({stage: pairing.paired(stage, "f") for stage in stages}, margin)
    at_best = within_margin({stage: pairing.paired(stage, "p") for stage in stages}, margin)
    points = f"{margin * 100:g} points"
    for stage in stages:
        name = f"margin of {stage}" if stage else "margin"
        worst, best = at_worst[stage], at_best[stage]
        test = best if best.holds is False else worst
        told = f"The pass rate{f' of {stage!r}' if stage else ''}"
        if test.difference and test.difference.ci95:
            value, (low, high) = test.difference.value, test.difference.ci95
            told += f" changed by {value * 100:+.1f} points ({low * 100:+.1f} to {high * 100:+.1f})"
        else:
            told += " comes from too few items or sessions"
        if worst.difference != best.difference:
            told += f" if errors and lost scores are {'passes' if test is best else 'failures'}"
        if best.holds is False:
            yield Check(name, False, f"{told}: worse than the baseline by more than {points}.")
        elif worst.holds:
            yield Check(name, True, f"{told}: no worse than the baseline by more than {points}.")
        elif best.holds:
            yield Check(name, None, f"{told}: they decide the margin.")
        else:
            more = worst.more_items
            needed = f", about {counted(more, 'more item')} needed" if more else ""
            yield Check(name, None, f"{told}: inconclusive{needed} for a margin of {points}.")
