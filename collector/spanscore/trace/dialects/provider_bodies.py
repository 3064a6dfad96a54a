"""A provider's own request and response, where a span holds them whole."""

from collections.abc import Callable
from typing import Any

from spanscore.trace.dialects import fields
from spanscore.trace.dialects.fields import Dialect
from spanscore.trace.dialects.sources import ANY_SPAN, Source, Telemetry, When
from spanscore.trace.values import count, dig

Path = tuple[str | int, ...]

_LANGCHAIN: Path = ("generations", 0, 0)
_LANGCHAIN_MESSAGES = [(*_LANGCHAIN, "message", "kwargs"), (*_LANGCHAIN, "message")]
_ENVELOPE_KEYS = {"choices", "candidates", "generations", "usage_metadata", "usageMetadata"}


def is_response(body: Any) -> bool:
    """Whether this is a provider's response, and not a model's answer that happens to be JSON."""
    if not isinstance(body, dict):
        return False
    if "usage" in body and ("model" in body or "stopReason" in body):
        return True
    return any(
        isinstance(dig(body, key, 0) or body[key], dict | list)
        for key in _ENVELOPE_KEYS & body.keys()
    )


def _in_response(*places: Path | Callable[[Any], Any]) -> list[Source]:
    def find(span: Telemetry) -> Any:
        if (body := span.output_body) is None:
            return None
        if isinstance(body, list) and len(body) == 1:  # as the OpenAI Agents SDK keeps a stream
            (body,) = body
        if not is_response(body):
            return None
        found = (place(body) if callable(place) else dig(body, *place) for place in places)
        return next((value for value in found if value is not None), None)

    return [When(ANY_SPAN, find)]


def _sum(where: str, main: str, *apart: str) -> Callable[[Any], int | None]:
    """A count, with those that the provider keeps apart from it."""

    def add(body: Any) -> int | None:
        if (tokens := count(dig(body, where, main))) is None:
            return None
        return tokens + sum(count(dig(body, where, key)) or 0 for key in apart)

    return add


def _in_langchain(*path: str) -> list[Path]:
    return [(*message, *path) for message in _LANGCHAIN_MESSAGES]


def _in_request(*paths: Path) -> list[Source]:
    def find(span: Telemetry) -> Any:
        if span.kind != "LLM" or not isinstance(body := span.input_body, dict):
            return None
        for path in paths:
            if path[0] in body and (found := dig(body, *path)) is not None:
                return found
        return None

    return [When(ANY_SPAN, find)]


DIALECT = Dialect(
    fields={
        fields.INSTRUCTIONS: _in_request(
            ("system",), ("instructions",), ("config", "system_instruction")
        ),
        fields.TOOLS: _in_request(
            ("tools",), ("functions",), ("config", "tools"), ("toolConfig", "tools")
        ),
        fields.MODEL: [
            *_in_response(("model",), ("model_version",), ("modelVersion",)),
            *_in_request(("model",)),
        ],
        fields.RESPONSE_ID: _in_response(
            ("id",),
            ("response_id",),
            ("responseId",),
            ("llm_output", "id"),
            *_in_langchain("response_metadata", "id"),
        ),
        fields.FINISH_REASON: _in_response(
            ("choices", 0, "finish_reason"),
            ("candidates", 0, "finish_reason"),
            ("candidates", 0, "finishReason"),
            ("incomplete_details", "reason"),
            *_in_langchain("response_metadata", "incomplete_details", "reason"),
            ("stop_reason",),
            ("stopReason",),
            ("finish_reason",),
            (*_LANGCHAIN, "generation_info", "finish_reason"),
            *_in_langchain("response_metadata", "stop_reason"),
        ),
        fields.INPUT_TOKENS: _in_response(
            ("usage", "prompt_tokens"),
            _sum("usage", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
            _sum("usage", "inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
            ("usage_metadata", "prompt_token_count"),
            ("usageMetadata", "promptTokenCount"),
            *_in_langchain("usage_metadata", "input_tokens"),
        ),
        fields.OUTPUT_TOKENS: _in_response(
            ("usage", "completion_tokens"),
            ("usage", "output_tokens"),
            ("usage", "outputTokens"),
            _sum("usage_metadata", "candidates_token_count", "thoughts_token_count"),
            _sum("usageMetadata", "candidatesTokenCount", "thoughtsTokenCount"),
            *_in_langchain("usage_metadata", "output_tokens"),
        ),
        fields.CACHE_READ_TOKENS: _in_response(
            ("usage", "prompt_tokens_details", "cached_tokens"),
            ("usage", "input_tokens_details", "cached_tokens"),
            ("usage", "cache_read_input_tokens"),
            ("usage", "cacheReadInputTokens"),
            ("usage_metadata", "cached_content_token_count"),
            ("usageMetadata", "cachedContentTokenCount"),
            *_in_langchain("usage_metadata", "input_token_details", "cache_read"),
        ),
        fields.CACHE_WRITE_TOKENS: _in_response(
            ("usage", "cache_creation_input_tokens"), ("usage", "cacheWriteInputTokens")
        ),
    },
)
