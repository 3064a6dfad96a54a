"""An item whose target sent no usable spans. That is an error in the stages that need them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from spanscore.evals.item import Item
from spanscore.evals.packs import Stage
from spanscore.evals.result import Result, errored


@dataclass(kw_only=True)
class Untraced(Item):
    """A scorer does not declare that it needs spans, so this notes whether one asks for them."""

    why: str  # with the mend
    asked: set[str] = field(default_factory=set)  # shared with the copies that are made of it

    @classmethod
    def like(cls, item: Item, why: str) -> "Untraced":
        return cls(**{one.name: getattr(item, one.name) for one in fields(Item)}, why=why)

    def __getattribute__(self, name: str) -> Any:
        if name == "trace":
            self.asked.add(name)
        return super().__getattribute__(name)

    def scored_by(self, stage: Stage, score: Callable[[Item], list[Result]]) -> list[Result]:
        watched = replace(self, asked=set())
        rows = score(watched)
        return [self._explained(stage, row) for row in rows] if watched.asked else rows

    def _explained(self, stage: Stage, row: Result) -> Result:
        if row.outcome == "error" and not stage.judge:
            return row._replace(reason=f"{self.why} Without spans: {row.reason}")
        ruled_out = row.skipped_for == "run_if" and stage.run_if and "trace" in stage.run_if.text
        if (ruled_out or row.skipped_for == "evidence") and not stage.optional:
            return errored(row.stage, None, self.why)
        return row
