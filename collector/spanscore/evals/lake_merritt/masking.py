"""The OPENINFERENCE_HIDE_* variables, applied to what a run stores, prints and exports."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import orjson

from spanscore.evals.result import Result, Scored
from spanscore.trace.records import Batch, SpanRecord
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace

MASK = "[MASKED]"

_PARTS = {"INPUTS": "input", "OUTPUTS": "output"}
# Each variable's path in metadata, and then the attributes that hold the same in a span.
_PATHS = {
    "INPUT_MESSAGES": ("input.messages", "llm.input_messages", "gen_ai.input.messages"),
    "OUTPUT_MESSAGES": ("output.messages", "llm.output_messages", "gen_ai.output.messages"),
    "INPUT_IMAGES": ("input.images",),
    "INPUT_TOOLS": ("input.tools", "llm.tools"),
    "TOOL_PARAMETERS": ("tool.parameters",),
    "EMBEDDING_EMBEDDINGS": ("embedding.embeddings",),
    "EMBEDDING_TEXT": ("embedding.text",),
    "LLM_TOKEN_COUNT_PROMPT": ("llm.token_count.prompt",),
    "LLM_TOKEN_COUNT_COMPLETION": ("llm.token_count.completion",),
}
_COPIES = ("otel_trace", "messages")  # metadata that holds the texts in some other form
# The attributes whose text is never the user's or the model's.
_LABELS = (
    "span.kind", "operation.name", "tool.name", "agent.name", "model", "model_name", "provider",
    "provider.name", "gen_ai.system", "mime_type", "session.id", "conversation.id", "error.type",
)  # fmt: skip
_SHORTEST_QUOTE = 8  # a shorter text is found inside others by chance


def masker() -> Callable[[Scored], Scored] | None:
    """What hides the texts that the environment names, or None if it names none."""
    parts = tuple(part for name, part in _PARTS.items() if _is_set(name))
    paths = tuple(path for name, paths in _PATHS.items() if _is_set(name) for path in paths)
    return _Masker(parts, paths) if parts or paths else None


def _is_set(name: str) -> bool:
    return os.environ.get(f"OPENINFERENCE_HIDE_{name}", "").strip().lower() in ("true", "1", "yes")


@dataclass(frozen=True)
class _Masker:
    parts: tuple[str, ...]
    paths: tuple[str, ...]

    def __call__(self, scored: Scored) -> Scored:
        item = scored.item
        hidden = {part: text for part in self.parts if (text := getattr(item, part))}
        texts = [text.strip() for text in hidden.values()]
        trace = item.trace and _masked_trace(item.trace, self)
        session = item.session and Session(
            item.session.session_id, [_masked_trace(turn, self) for turn in item.session.traces]
        )
        metadata = {k: MASK if k in _COPIES and v else v for k, v in item.metadata.items()}
        changes: dict[str, Any] = {
            part: MASK if part in hidden else self.value(getattr(item, part), "", texts)
            for part in ("input", "output", "expected_output")
        }
        item = replace(
            item,
            **changes,
            metadata=self.value(metadata, "", texts),
            trace=trace,
            span=trace.span(item.span.span_id) if trace and item.span else None,
            session=session,
            scores=(),
        )
        return Scored(item, [self._result(result, texts) for result in scored.results])

    def value(self, value: Any, path: str, texts: list[str]) -> Any:
        """A value, less what lies at a hidden path or repeats a hidden text."""
        if any(f".{hidden}." in f"{path}." for hidden in self.paths):
            return MASK
        if isinstance(value, Mapping):
            return {key: self.value(v, f"{path}.{key}", texts) for key, v in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(member, path, texts) for member in value]
        if isinstance(value, str):
            quotes = (len(t) >= _SHORTEST_QUOTE and t in value for t in texts)
            return MASK if value.strip() in texts or any(quotes) else value
        return value

    def _result(self, result: Result, texts: list[str]) -> Result:
        """A reason may quote or paraphrase anything that its scorer saw, so none of it is kept."""
        if result.skipped_for not in (None, "evidence"):
            return result
        details = result.details and {
            key: value if isinstance(value, int | float | None) else MASK
            for key, value in result.details.items()
        }
        label = self.value(result.label, "", texts)
        return result._replace(reason=MASK, label=label, details=details)


@lru_cache(maxsize=1)  # the items for a trace's spans come one after another
def _masked_trace(trace: Trace, masker: _Masker) -> Trace:
    """Any attribute, event or log may hold a hidden input or output, so only labels are kept."""

    def masked(span: SpanRecord) -> SpanRecord:
        attributes = masker.value(orjson.loads(span.attributes), "", [])
        if masker.parts:
            attributes = {
                key: value if isinstance(value, int | float) or key.endswith(_LABELS) else MASK
                for key, value in attributes.items()
            }
            span = span._replace(events="[]", status_message=span.status_message and MASK)
        return span._replace(attributes=orjson.dumps(attributes).decode())

    logs = [] if masker.parts else trace._records.logs
    return Trace(Batch([masked(span) for span in trace._records.spans], logs))
