"""Limits on what the system under test may take, in money and in time."""

import math
from collections.abc import Iterator

from spanscore.evals.gates.verdict import Check
from spanscore.evals.packs.schema import Gate
from spanscore.evals.usage import Usage
from spanscore.evals.wording import counted
from spanscore.stats.describe import quantile


def limits(gate: Gate, usage: Usage) -> Iterator[Check]:
    """What is unknown counts as nothing, so a limit may fail without it but cannot hold."""
    cost, untimed = math.fsum(usage.costs), usage.tries - len(usage.seconds)
    seconds = sorted([0.0] * untimed + list(usage.seconds))
    for name, limit, least, unknown, unit in (
        ("total cost", gate.max_cost_usd, cost, usage.unpriced, "${:.4g}"),
        ("mean cost", gate.max_mean_cost_usd, cost / (usage.tries or 1), usage.unpriced, "${:.4g}"),
        ("longest time", gate.max_seconds, quantile(seconds, 1), untimed, "{:.4g} s"),
        (
            "95th percentile time",
            gate.max_p95_seconds,
            quantile(seconds, 0.95),
            untimed,
            "{:.4g} s",
        ),
    ):
        if limit is None:
            continue
        told = f"The {name} is {'at least ' if unknown else ''}{unit.format(least or 0)}"
        if round(least or 0, 12) > limit:
            yield Check(name, False, f"{told}: over the limit of {unit.format(limit)}.")
        elif unknown:
            lacking = f"{counted(unknown, 'item')} had no known {name.split()[-1]}"
            yield Check(name, None, f"The {name} is unknown: {lacking}.")
        else:
            yield Check(name, True, f"{told}, within the limit of {unit.format(limit)}.")
