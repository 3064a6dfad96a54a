"""A pack that is ready to run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spanscore.evals.judge import NO_EMBEDDER, NO_JUDGE, Embedder, Judge
from spanscore.evals.packs.alert import Alert
from spanscore.evals.packs.prompts import Registry
from spanscore.evals.packs.run_if import Condition
from spanscore.evals.packs.schema import Fields, Gate, Generation, ModelSpec, Reporting, Select
from spanscore.evals.packs.source import PackSource
from spanscore.evals.packs.target import PromptTarget, Target
from spanscore.evals.packs.task import Task
from spanscore.evals.references import References
from spanscore.evals.scorer import Scorer
from spanscore.llm.calls import Model


class Configured(NamedTuple):
    """An ingester or an aggregator, with its config."""

    plugin: Scorer
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    scorer: Scorer
    arguments: Mapping[str, Any]
    judge: ModelSpec | None  # set if the scorer is handed a model
    run_if: Condition | None
    stops: bool  # on_fail: stop
    span_kind: str | None
    sample: float
    optional: bool  # where it lacks evidence, it merely does not apply
    reads_scores: bool  # a template in its config shows the earlier stages' results
    needs: frozenset[str]  # the earlier stages whose outcomes it depends on
    definition: Mapping[str, Any]  # all that shapes its scores, but for the model; files by content

    @property
    def fast(self) -> bool:
        return self.scorer.fast and not self.judge

    @property
    def models(self) -> list[Model]:
        """Those that it is handed."""
        if not (judge := self.judge):
            return []
        handed = self.scorer.handed_in.values()
        embedder = [judge.embedding_model] if Embedder in handed and judge.embedding_model else []
        return list(map(judge.named, [*(judge.model if Judge in handed else []), *embedder]))

    @property
    def lacks_model(self) -> str | None:
        """What to tell the user, if it is to be handed a model and none is named."""
        handed = self.scorer.handed_in.values()
        if self.judge and Judge in handed and not self.judge.model:
            return NO_JUDGE
        if self.judge and Embedder in handed and not self.judge.embedding_model:
            return NO_EMBEDDER
        return None


@dataclass(frozen=True, slots=True, eq=False)
class Pack:
    name: str
    version: str
    description: str | None
    source: PackSource = field(repr=False)
    text: str = field(repr=False)  # as written, but with any key taken out
    fingerprint: str  # of the content, the files named and the models; not of comments or layout
    select: Select
    fields: Fields
    references: References | None
    ingester: Configured | None
    output_key: tuple[str, ...]  # what answers that already exist are joined by
    generation: Generation | None = field(repr=False)
    target: Target | None  # code; a prompt and a model come to `generation`
    prompts: Mapping[str, str] = field(repr=False)  # the target's, by name
    registry: Registry | None = field(repr=False)
    stages: tuple[Stage, ...] = field(repr=False)
    tasks: tuple[Task, ...] = field(repr=False)
    alerts: tuple[Alert, ...] = field(repr=False)
    aggregators: tuple[Configured, ...]
    gate: Gate
    repeats: int
    matrix: Mapping[str, tuple[str, ...]]  # the labels on each axis; empty in one of its cells
    reporting: Reporting | None
    warnings: list[str]

    @property
    def has_target(self) -> bool:
        return bool(self.target) or isinstance(self.generation, PromptTarget)

    @property
    def calls_models(self) -> bool:
        """An agent's code is taken to."""
        return bool(self.generation or self.target) or any(stage.judge for stage in self.stages)

    def with_needs(self, names: Iterable[str]) -> frozenset[str]:
        """These stages, and all the earlier ones that they depend on."""
        found = set(names)
        for stage in reversed(self.stages):
            if stage.name in found:
                found |= stage.needs
        return frozenset(found)
