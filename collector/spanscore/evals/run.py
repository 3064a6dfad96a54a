"""The result of scoring something with a pack."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from spanscore.evals.gates.verdict import Verdict
from spanscore.evals.result import Result, Scored
from spanscore.evals.totals import Totals


@dataclass
class Spending:
    """Of one sitting of a run. Failed attempts count as calls."""

    calls: int = 0
    cached_calls: int = 0
    mock_calls: int = 0
    unpriced_calls: int = 0  # whose cost is not in `cost_usd`
    cost_usd: float = 0.0


@dataclass(frozen=True)
class Run:
    """`totals` counts items, each as often as it was tried; each of `stages` counts score rows."""

    run_id: str
    pack: str
    pack_version: str
    totals: Totals
    stages: dict[str, Totals]
    gate: Verdict
    aggregates: dict[str, dict[str, Any]] = field(default_factory=dict)
    spending: Spending = field(default_factory=Spending)
    warnings: list[str] = field(default_factory=list)
    usage: dict[str, Any] = field(default_factory=dict)
    repeats: dict[str, Any] | None = None
    baseline: dict[str, Any] | None = None
    manifest: dict[str, Any] | None = None
    corrected: dict[str, dict[str, Any]] = field(default_factory=dict)
    scored: list[Scored] = field(default_factory=list, repr=False)

    @cached_property
    def results(self) -> dict[str, list[Result]]:
        """Each item's rows, by its id, with those of its repeats in order."""
        found: dict[str, list[Result]] = {}
        for item, results in self.scored:
            found.setdefault(item.id, []).extend(results)
        return found

    @property
    def items(self) -> int:
        tries = self.totals.passed + self.totals.failed + self.totals.skipped + self.totals.errors
        return int(self.repeats["items"]) if self.repeats else tries

    @property
    def pass_rate(self) -> float | None:
        return self.totals.pass_rate

    def to_dict(self) -> dict[str, Any]:
        """What `spanscore run --json` prints."""
        return {
            "run_id": self.run_id,
            "pack": self.pack,
            "pack_version": self.pack_version,
            "items": self.items,
            **asdict(self.totals),
            "stages": {name: asdict(stage) for name, stage in self.stages.items()},
            "corrected": self.corrected,
            "aggregates": self.aggregates,
            "gate": asdict(self.gate),
            "spending": asdict(self.spending),
            "usage": self.usage,
            "repeats": self.repeats,
            "baseline": self.baseline,
            "warnings": self.warnings,
            "manifest": self.manifest,
        }
