"""Is the new run no worse than the old by more than a margin?"""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

from spanscore.stats.differences import Difference, Paired
from spanscore.stats.intervals import Z_95, cluster_totals
from spanscore.stats.significance import holm


class MarginTest(NamedTuple):
    holds: bool | None
    difference: Difference | None
    more_items: int | None


def within_margin(stages: Mapping[str, Paired], margin: float) -> dict[str, MarginTest]:
    from spanscore.stats.bounded import BoundedMean

    samples = {n: BoundedMean(cluster_totals(*p)) for n, p in stages.items() if p.differences}
    scores = {name: sample.z(-margin) for name, sample in samples.items()}
    adjusted = holm([NormalDist().cdf(z) for z in scores.values()])
    tests = dict.fromkeys(stages, MarginTest(None, None, None))
    for (name, sample), p in zip(samples.items(), adjusted, strict=True):
        z = scores[name]
        holds = True if z > Z_95 else False if p < 0.025 else None
        more = math.ceil(sample.items * ((2.8 / z) ** 2 - 1)) if holds is None and z > 0 else None
        tests[name] = MarginTest(holds, Difference(sample.value, sample.interval()), more)
    return tests
