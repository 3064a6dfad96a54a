"""Gathering a run's manifest: from its pack at the start, and from what it meets on the way."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from spanscore.evals.digests import by_content, digest
from spanscore.evals.environment import environment, git_state, versions
from spanscore.evals.generation import STAGE as GENERATION
from spanscore.evals.item import Item
from spanscore.evals.judge import Embedder, Judge
from spanscore.evals.manifest import REPORTED, Axis, Manifest
from spanscore.evals.packs import Pack, Stage
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import ModelSpec
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.trace.calls import LlmCall

_LONGEST_TEXT = 60
_MOST_VALUES = 20
_SAMPLING = ("temperature", "seed")


class Seen:
    """What a manifest says of a run's items."""

    def __init__(self) -> None:
        self.items = self.content = 0
        self.agent: defaultdict[str, set[str]] = defaultdict(set)

    def given(self, pack: Pack, items: Iterable[Item]) -> None:
        """Note items as they came, before a target answered them. Their order does not count."""
        for item in (item for item in items if not item.repeat):
            output = None if pack.generation else item.output
            metadata = sorted(item.metadata.items(), key=lambda pair: str(pair[0]))
            texts = [item.id, item.input, output, item.expected_output, metadata]
            self.content ^= int(digest(json.dumps(texts, default=str, skipkeys=True)), 16)
            self.items += 1

    def answered(self, items: Iterable[Item]) -> None:
        """Note the models in their traces, and how each was sampled."""
        for call in (call for item in items if item.trace for call in item.trace.llm_calls):
            for name, value in {"model": call.model, **_sampling(call)}.items():
                if value is not None and not call.error:
                    self.agent[name].add(str(value))

    def merge(self, other: "Seen") -> None:
        self.items += other.items
        self.content ^= other.content
        for name, values in other.agent.items():
            self.agent[name] |= values


class Provenance:
    def __init__(self, pack: Pack) -> None:
        self._pack = pack
        self._git = git_state(pack.source.path.parent if pack.source.path else Path())
        self._text = digest(by_content(Document(pack.text, pack.name).data, {}))
        self._reported: dict[str, list[str]] = {}  # the models that answered, by stage

    def read_calls(self, store: Store, run_id: str) -> None:
        query = (
            "SELECT stage, list(DISTINCT reported_model ORDER BY reported_model) FROM eval_calls"
            " WHERE run_id = $run AND reported_model IS NOT NULL GROUP BY stage"
        )
        self._reported = dict(map(tuple, results.rows(store.query(query, {"run": run_id}))))

    def manifest(self, seen: Seen | None = None) -> Manifest:
        pack, seen = self._pack, seen or Seen()
        facts: dict[Axis, dict[str, Any]] = {
            "pack": {"name": pack.name, "version": pack.version, "text": self._text},
            "data": {"items": seen.items, "content": f"{seen.content:016x}"},
            "prompts": {name: digest(text) for name, text in self._prompts().items() if text},
            "target": _brief(self._target(seen)),
            "scoring": {f"stage {one.name}": _brief(self._scoring(one)) for one in pack.stages},
            "environment": environment(),
        }
        fingerprints = {axis: digest(found) for axis, found in facts.items()}
        return Manifest(git=self._git, versions=versions(), fingerprints=fingerprints, facts=facts)

    def _prompts(self) -> Mapping[str, str | None]:
        spec = self._pack.generation
        if self._pack.prompts or not spec:
            return self._pack.prompts
        user, meta = spec.data_generation_template, spec.prompt_creation_template
        return {
            "context": spec.context,
            "template": user.text if user else None,
            "meta-prompt": meta.text if meta else None,
        }

    def _target(self, seen: Seen) -> dict[str, Any]:
        if spec := self._pack.generation:
            model = spec.data_generator_llm
            return {
                **_model(model),
                "max_tokens": model.max_tokens,
                "output_schema": spec.output_schema and digest(spec.output_schema),
                "meta-prompting": spec.use_meta_prompting or None,
                REPORTED: self._models_of(GENERATION),
            }
        agent = {name: sorted(values)[:_MOST_VALUES] for name, values in seen.agent.items()}
        target = self._pack.target
        return {**(target.facts if target else {}), REPORTED: agent or None}

    def _scoring(self, stage: Stage) -> dict[str, Any]:
        facts = {"config": {}, **stage.definition}
        handed = stage.scorer.handed_in.values()
        if stage.judge:
            facts["judge"] = {
                **(_model(stage.judge) if Judge in handed else {}),
                "embedding_model": stage.judge.embedding_model if Embedder in handed else None,
                REPORTED: self._models_of(stage.name),
            }
        return facts

    def _models_of(self, stage: str) -> dict[str, list[str]] | None:
        return {"model": self._reported[stage]} if stage in self._reported else None


def _model(spec: ModelSpec) -> dict[str, Any]:
    replies = digest(list(spec.replies.items())) if spec.replies else None
    sampling = {name: getattr(spec, name) for name in _SAMPLING}
    return {"model": spec.model, **sampling, "replies": replies}


def _sampling(call: LlmCall) -> dict[str, Any]:
    attributes = call.span.attributes
    found = {name: attributes.get(f"gen_ai.request.{name}") for name in _SAMPLING}
    if written := attributes.get("llm.invocation_parameters"):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            parameters = json.loads(written)
            found |= {name: parameters[name] for name in _SAMPLING if name in parameters}
    return found


def _brief(facts: Any) -> Any:
    """Without keys or what is unset. A long text, or one that may hold a password, is digested."""
    if isinstance(facts, dict):
        return {k: _brief(v) for k, v in facts.items() if v is not None and k != "api_key"}
    if isinstance(facts, list):
        brief = list(map(_brief, facts))
        return digest(brief) if len(brief) > _MOST_VALUES else brief
    if isinstance(facts, str) and (len(facts) > _LONGEST_TEXT or "://" in facts):
        return digest(facts)
    return facts
