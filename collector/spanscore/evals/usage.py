"""What the system under test took: its time, its tokens and its cost."""

import math
from array import array
from collections import Counter
from typing import Any

from spanscore.evals.item import Item, TargetCall
from spanscore.evals.result import Scored
from spanscore.stats.describe import mean, quantile


def effort(item: Item) -> TargetCall:
    if item.target_call:
        return item.target_call
    if item.span:
        return TargetCall(duration_ms=item.span.duration_ms)
    if whole := item.session or item.trace:
        tokens = whole.input_tokens, whole.output_tokens
        return TargetCall(None, None, whole.duration_ms, whole.cost_usd, *tokens)
    return TargetCall()


class Usage:
    """`seconds` and `costs` hold the figures that are known, of `tries` in all."""

    def __init__(self) -> None:
        self.tries = 0
        self.seconds, self.costs = array("d"), array("d")
        self._free = 0  # traces with no model call
        self._tokens: Counter[str] = Counter()

    @property
    def unpriced(self) -> int:
        """Where no cost at all is known, a trace with no model call may only lack its spans."""
        return self.tries - len(self.costs) - (self._free if self.costs else 0)

    def add(self, scored: Scored) -> None:
        item, results = scored
        if not item.target_call and all(row.outcome == "skipped" for row in results):
            return
        self.tries += 1
        took = effort(item)
        if took.duration_ms is not None:
            self.seconds.append(took.duration_ms / 1000)
        if took.cost_usd is not None:
            self.costs.append(took.cost_usd)
        elif whole := item.session or item.trace:
            self._free += all(call.error for call in whole.llm_calls)
        for name in ("input_tokens", "output_tokens"):
            if (tokens := getattr(took, name)) is not None:
                self._tokens[name] += tokens

    def merge(self, other: "Usage") -> None:
        self.tries += other.tries
        self.seconds += other.seconds
        self.costs += other.costs
        self._free += other._free
        self._tokens.update(other._tokens)

    def to_dict(self) -> dict[str, Any]:
        seconds = sorted(self.seconds)
        return {
            "cost_usd": math.fsum(self.costs) if self.costs else None,
            "mean_cost_usd": mean([*self.costs, *[0.0] * self._free] if self.costs else []),
            "unpriced_items": self.unpriced,
            "p50_seconds": quantile(seconds, 0.5),
            "p95_seconds": quantile(seconds, 0.95),
            "max_seconds": quantile(seconds, 1),
            "input_tokens": self._tokens.get("input_tokens"),
            "output_tokens": self._tokens.get("output_tokens"),
        }
