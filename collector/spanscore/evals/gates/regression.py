"""A run against its baseline: no item newly broken, or no worse by more than a margin."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from spanscore.evals.gates.verdict import Check, brief_id
from spanscore.evals.outcomes import ITEMS, Outcomes, pass_rate
from spanscore.evals.pairing import Pairing
from spanscore.evals.wording import counted, listed
from spanscore.stats.margin import within_margin
from spanscore.store.api import Store

_BLIND = (
    "SELECT DISTINCT stage, item_id FROM scores WHERE run_id = $run AND skipped_for = 'evidence'"
)


def with_lost_evidence(pairing: Pairing, store: Store, run_id: str) -> Pairing:
    """A stage that judged an item in the baseline, and now lacks the evidence, counts as an error.

    Otherwise an agent could pass a check by no longer giving it anything to look at.
    """
    old, new = pairing.old, pairing.new
    blind = store.query(_BLIND, {"run": run_id}, timeout=600).to_pydict()
    places = {new.ids[place]: place for place in pairing.pairs}
    stages = {stage: list(tries) for stage, tries in new.stages.items()}
    for stage, id_ in zip(blind["stage"], blind["item_id"], strict=True):
        if stage in old.stages and (place := places.get(id_)) is not None:
            before, now = old.stages[stage][pairing.pairs[place]], stages[stage][place]
            if pass_rate(before) is not None and not now.strip("s"):
                stages[stage][place] = "e" * len(now)
    return pairing if stages == new.stages else Pairing(old, replace(new, stages=stages))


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
        stages = dict.fromkeys(stage for own in pairing.unproven.values() for stage in own)
        where = f" in {listed(list(stages), most=3)}" if stages else ""
        return Check(name, None, f"{told} no score{where}: {listed(doubtful)}.")
    if not pairing.paired().differences:
        return Check(name, None, "No item passed or failed both here and in the baseline.")
    but = f", but for {counted(len(excused), 'flaky one')}" if excused else ""
    matched = counted(len(pairing.pairs), "matched item")
    return Check(name, True, f"Nothing newly broke among the {matched}{but}.{_unguarded(pairing)}")


def _unguarded(pairing: Pairing) -> str:
    """So that a gate which holds is not read as saying that the added items pass."""
    new = pairing.new
    failing = [
        brief_id(id_)
        for place, (id_, tries) in enumerate(zip(new.ids, new.tries(), strict=True))
        if place not in pairing.pairs and {"f", "e"} & set(tries)
    ]
    told = f" {counted(len(failing), 'added item')} failed or erred, which a baseline allows"
    return f"{told}: {listed(failing)}." if failing else ""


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
