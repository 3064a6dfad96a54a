"""A judge's pass rate, corrected by a random sample of labels. NumPy and SciPy load on first use.

The labels tell how many of the judge's passes, and of its failures, truly pass. The judge's own
rate mixes the two. The three intervals are joined as by Zou and Donner (2008).
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Numbers = float | NDArray[Any]

# Where a share's limits lie between Clopper and Pearson's (0) and Jeffreys's (0.5).
# From 0.2 on, some numbers of labels and true rates are covered less than 93% of the time.
EASING = 0.18


class Labelled(NamedTuple):
    """`truth` is 1, 0, or 0.5 for a tied vote. `weight` is 1 over the chance of being sampled."""

    judge_passed: bool
    truth: float
    weight: float = 1.0


class Corrected(NamedTuple):
    """`more_to_halve` is None if labelling every judged item would not halve the interval."""

    rate: float
    ci95: tuple[float, float]
    labels: int
    more_to_halve: int | None


class Share(NamedTuple):
    """A rate, and the number of equally weighted trials behind it."""

    rate: Numbers
    trials: Numbers


def corrected_rate(judge_passed: int, judged: int, labels: Sequence[Labelled]) -> Corrected | None:
    """The true pass rate of traffic like the judged items, or None with no labels.

    The counts are of all judged items, labelled ones included. Weights matter only among labels
    with the same verdict of the judge.
    """
    _check(judge_passed, judged, labels)
    if not labels:
        return None
    judge = Share(judge_passed / judged, judged)
    groups = [[each for each in labels if each.judge_passed == side] for side in (True, False)]
    shares = [_share(group) for group in groups]
    rate, low, high = map(float, joined(judge, *shares))
    unlabelled = [judge_passed - len(groups[0]), judged - judge_passed - len(groups[1])]

    def halved(more: int) -> bool:
        added = (more * left / sum(unlabelled) for left in unlabelled)
        _, new_low, new_high = joined(judge, *map(_grown, shares, added))
        return bool(new_high - new_low <= (high - low) / 2)

    possible = range(1, sum(unlabelled) + 1)
    place = bisect_left(possible, True, key=halved)
    more = possible[place] if place < len(possible) else None
    return Corrected(rate, (low, high), len(labels), more)


def joined(judge: Share, passed: Share, failed: Share) -> tuple[Numbers, Numbers, Numbers]:
    """The rate and its limits, from the judge's rate and the true rate within each verdict."""
    import numpy as np

    rate = judge.rate * passed.rate + (1 - judge.rate) * failed.rate
    gap = passed.rate - failed.rate
    one, other = (gap * (limit - judge.rate) for limit in _limits(judge))
    down, up = np.minimum(one, other) ** 2, np.maximum(one, other) ** 2
    unknown: Numbers = 0.0
    for part, share in ((judge.rate, passed), (1 - judge.rate, failed)):
        low, high = _limits(share)
        seen = np.greater(share.trials, 0)
        down = down + seen * (part * (share.rate - low)) ** 2
        up = up + seen * (part * (high - share.rate)) ** 2
        # A verdict with no label may be wholly right or wrong, and no chance evens that out.
        unknown = unknown + ~seen * part / 2
    low, high = rate - np.sqrt(down) - unknown, rate + np.sqrt(up) + unknown
    return np.clip(rate, 0, 1), np.clip(low, 0, 1), np.clip(high, 0, 1)


def _limits(share: Share) -> tuple[Numbers, Numbers]:
    import numpy as np
    from scipy.special import betaincinv

    passes, failures = share.rate * share.trials, (1 - share.rate) * share.trials
    low = betaincinv(passes + EASING, failures + 1 - EASING, 0.025)
    high = betaincinv(passes + 1 - EASING, failures + EASING, 0.975)
    return np.minimum(low, share.rate), np.maximum(high, share.rate)


def _share(labels: Sequence[Labelled]) -> Share:
    if not labels:
        return Share(0.5, 0.0)
    heaviest = max(label.weight for label in labels)
    weights = [label.weight / heaviest for label in labels]
    total, squares, cubes = (math.fsum(each**power for each in weights) for power in (1, 2, 3))
    passes = math.fsum(each * label.truth for each, label in zip(weights, labels, strict=True))
    # Kish's total² / squares is too many when the judge errs mostly on the heavy labels.
    return Share(passes / total, total * squares / cubes)


def _grown(share: Share, added: float) -> Share:
    """The share after more labels, which are not expected to be flawless if the first were."""
    passes, trials = share.rate * share.trials, share.trials + added
    expected = (passes + EASING) / (share.trials + 2 * EASING)
    return Share((passes + added * expected) / trials, trials) if added else share


def _check(judge_passed: int, judged: int, labels: Sequence[Labelled]) -> None:
    passes = sum(label.judge_passed for label in labels)
    if not passes <= judge_passed <= judged - (len(labels) - passes):
        raise ValueError(
            f"{judge_passed} passes in {judged} judged items cannot include"
            f" {passes} passes in {len(labels)} labelled ones"
        )
    for label in labels:
        if not (0 <= label.truth <= 1 and 0 < label.weight < math.inf):
            raise ValueError(f"a label needs a truth from 0 to 1 and a weight above 0: {label}")
