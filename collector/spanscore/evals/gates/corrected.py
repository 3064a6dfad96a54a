"""A minimum for a stage's true pass rate, which labels tell only within an interval."""

from collections.abc import Iterator, Mapping
from typing import Any

from spanscore.evals.gates.verdict import Check
from spanscore.evals.packs.schema import Gate


def corrected_minimums(gate: Gate, corrected: Mapping[str, Mapping[str, Any]]) -> Iterator[Check]:
    for stage, own in gate.stages.items():
        if (minimum := own.min_corrected_pass_rate) is None:
            continue
        name = f"corrected pass rate of {stage}"
        if not (found := corrected.get(stage)):
            yield Check(name, None, f"No labels are a random sample of all that {stage!r} scored.")
            continue
        low, high = found["ci95"]
        rate = f"{found['rate']:.1%} ({low:.1%} to {high:.1%})"
        told = f"The corrected pass rate of {stage!r} is {rate}"
        least = f"the minimum of {minimum * 100:g}%"
        if high < minimum:
            yield Check(name, False, f"{told}: below {least}.")
        elif low < minimum:
            yield Check(name, None, f"{told}, which leaves {least} open. More labels would tell.")
        else:
            yield Check(name, True, f"{told}, which meets {least}.")
