"""The differences between two sides, as plain JSON."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from spanscore.analysis.comparison.divergence import changed_items
from spanscore.analysis.comparison.sides import Side, Sides
from spanscore.evals.manifest import insist_on_same_scoring
from spanscore.evals.outcomes import EFFORT, ITEMS, Outcomes, pass_rate
from spanscore.evals.pairing import Pairing
from spanscore.evals.repeats import MOST_LISTED
from spanscore.stats import differences
from spanscore.stats.describe import mean
from spanscore.stats.differences import Difference
from spanscore.stats.significance import mcnemar
from spanscore.store.api import Store

_COUNTS = {"passed": "p", "failed": "f", "skipped": "s", "errors": "e"}

Values = Sequence[float | None]


def compare(store: Store, sides: Sides, *, allow_changed_scoring: bool = False) -> dict[str, Any]:
    old, new = sides.old, sides.new
    if not allow_changed_scoring:
        insist_on_same_scoring(sides.changes, old.name, new.name)
    pairing = Pairing(old.outcomes, new.outcomes)
    # Pairs are far more telling, but only if they are most of what there is.
    fewer = min(len(old.outcomes.ids), len(new.outcomes.ids))
    measure = _Measure(pairing, paired=not sides.of_traffic and 2 * len(pairing.pairs) >= fewer)
    lists = {"broken": pairing.broken, "fixed": pairing.fixed}
    others = {} if sides.of_traffic else {"added": pairing.added, "removed": pairing.removed}
    return {
        "a": _about(old),
        "b": _about(new),
        "paired": measure.paired,
        "matched": len(pairing.pairs),
        "changes": [{**change._asdict(), "text": str(change)} for change in sides.changes],
        "pass_rate": measure.rate(ITEMS),
        "stages": {
            stage: {
                "pass_rate": measure.rate(stage),
                "mean": measure.mean(*(one.outcomes.scores.get(stage) for one in (old, new))),
            }
            for stage in pairing.stages
        },
        "effort": {
            name: measure.mean(*(one.outcomes.effort.get(name) for one in (old, new)))
            for name in EFFORT
        },
        "counts": {name: len(ids) for name, ids in {**lists, **others}.items()},
        **{name: changed_items(store, sides, pairing, ids, name) for name, ids in lists.items()},
        **{name: ids[:MOST_LISTED] for name, ids in others.items()},
    }


def _about(side: Side) -> dict[str, Any]:
    letters = Counter("".join(side.outcomes.tries()))
    counts = {name: letters[letter] for name, letter in _COUNTS.items()}
    return {"name": side.name, "run_id": side.run_id, "items": len(side.outcomes.ids), **counts}


class _Measure:
    """With pairs, each side's figure is of the items that both have, so that the three agree."""

    def __init__(self, pairing: Pairing, *, paired: bool) -> None:
        self._pairing, self.paired = pairing, paired

    def rate(self, stage: str) -> dict[str, Any]:
        pairing = self._pairing
        old, new = (list(map(pass_rate, one.tries(stage))) for one in (pairing.old, pairing.new))
        if not self.paired:
            clusters = _by_session(pairing.old, old), _by_session(pairing.new, new)
            return _figures(old, new, differences.unpaired_rates(*clusters))
        paired = pairing.differences(old, new)
        found = _figures(*self._shared(old, new), differences.paired_rates(paired))
        moves = Counter(paired.differences)
        # McNemar's test takes every pair to be one independent try on each side.
        if paired.clusters is None and moves.keys() <= {-1, 0, 1}:
            found["mcnemar"] = mcnemar(moves[-1], moves[1])._asdict()
        return found

    def mean(self, old: Values | None, new: Values | None) -> dict[str, Any] | None:
        if not (old and new and old.count(None) < len(old) and new.count(None) < len(new)):
            return None
        pairing = self._pairing
        if self.paired:
            difference = differences.paired_means(pairing.differences(old, new))
            return _figures(*self._shared(old, new), difference)
        before, after = _known(pairing.old, old), _known(pairing.new, new)
        difference = differences.unpaired_means(before[0], after[0], before[1], after[1])
        return _figures(old, new, difference)

    def _shared(self, old: Values, new: Values) -> tuple[Values, Values]:
        pairs = self._pairing.pairs.items()
        both = [(o, n) for n, o in pairs if old[o] is not None and new[n] is not None]
        return [old[o] for o, _ in both], [new[n] for _, n in both]


def _known(outcomes: Outcomes, values: Values) -> tuple[list[float], list[Hashable]]:
    """The values that there are, and the cluster of each."""
    known = {place: value for place, value in enumerate(values) if value is not None}
    return list(known.values()), [outcomes.sessions[place] or place for place in known]


def _by_session(outcomes: Outcomes, rates: Values) -> list[tuple[float, int]]:
    clusters: defaultdict[Hashable, list[float]] = defaultdict(list)
    for rate, cluster in zip(*_known(outcomes, rates), strict=True):
        clusters[cluster].append(rate)
    return [(sum(members), len(members)) for members in clusters.values()]


def _figures(old: Values, new: Values, difference: Difference | None) -> dict[str, Any]:
    a, b = (mean([value for value in side if value is not None]) for side in (old, new))
    value, interval = difference or (None, None)
    return {"a": a, "b": b, "difference": value, "ci95": interval}
