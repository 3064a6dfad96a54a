"""What can be asked of a span, and the form in which a dialect says where to find it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from spanscore.trace import values
from spanscore.trace.definitions import read_definitions, schema
from spanscore.trace.dialects.sources import Source
from spanscore.trace.lossy import is_masked_id, shown
from spanscore.trace.messages import Message, read_messages

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Field(Generic[T]):
    """A fact about a span. A value that `convert` turns into None counts as absent."""

    convert: Callable[[Any], T | None]


@dataclass(frozen=True)
class Dialect:
    """Where one convention keeps things. It holds no rule on what they mean for a trace."""

    fields: Mapping[Field[Any], Sequence[Source]]
    # The kind of a span to which the library always gives this name; None makes it a plain span.
    names: Mapping[str, str | None] = field(default_factory=dict)
    # Attributes that declare a span's kind, each with the reading of its word.
    kinds: Mapping[str, Callable[[str], str | None]] = field(default_factory=dict)
    # Attributes that give away the kind of a span that declares none in any dialect.
    marks: Mapping[str, str] = field(default_factory=dict)
    # Attributes that hold JSON, so that a limit on their length can be noticed.
    json_keys: Sequence[str] = ()
    # How to turn content on, by how the library's scope or one of its attributes begins.
    settings: Mapping[str, str] = field(default_factory=dict)


_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "complete", "completed", "eos"), "stop"),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_length"), "length"),
    **dict.fromkeys(("tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(
        ("safety", "refusal", "recitation", "content_filtered", "guardrail_intervened"),
        "content_filter",
    ),
}


def _finish_reason(value: Any) -> str | None:
    value = values.structure(value) or value
    reason = value[0] if isinstance(value, list) and value else value
    if not isinstance(reason, str) or reason in ("", "[]", "unknown"):
        return None
    reason = reason.lower().replace("-", "_").removeprefix("finishreason.")
    # A status of OpenAI's Responses API, which keeps the reason apart.
    return None if reason == "incomplete" else _FINISH_REASONS.get(reason, reason)


def _messages(value: Any) -> list[Message] | None:
    if isinstance(value, list) and value and isinstance(value[0], Message):
        return value
    return read_messages(value) or None


def _documents(value: Any) -> list[Any] | None:
    items = values.structure(value)
    return items if items and isinstance(items, list) else None


def _id(value: Any) -> str | None:
    found = values.label(values.unquoted(value))  # MLflow encodes these too as JSON
    return None if found is None or is_masked_id(found) else found


def _provider(value: Any) -> str | None:
    name = (values.label(shown(value)) or "").lower()
    return None if name in ("", "strands-agents") else name  # Strands gives its own name


def _response_id(value: Any) -> str | None:
    # The OpenAI Agents SDK gives this one to every reply of the Chat Completions API.
    return None if value == "__fake_id__" else values.label(value)


def _true(value: Any) -> bool | None:
    return value in (True, "true", "True") or None


# What a step was given and gave back, in any shape.
INPUT: Field[Any] = Field(shown)
OUTPUT: Field[Any] = Field(shown)
FAILED = Field(_true)  # whatever the span's status
ERROR_TYPE = Field(values.label)
ERROR_MESSAGE = Field(values.label)
PARENTS_ERROR = Field(values.label)  # on a span that only does the work of the tool's span above
SESSION_ID = Field(_id)
USER_ID = Field(_id)

INPUT_MESSAGES = Field(_messages)
OUTPUT_MESSAGES = Field(_messages)
PART_OF_REPLY = Field(_messages)  # one request for a tool, of perhaps several
INSTRUCTIONS: Field[Any] = Field(shown)  # a system prompt that is kept apart: text or parts
MODEL = Field(values.label)
PROVIDER = Field(_provider)
RESPONSE_ID = Field(_response_id)
FINISH_REASON = Field(_finish_reason)
INPUT_TOKENS = Field(values.count)  # with those read from or written to a cache
OUTPUT_TOKENS = Field(values.count)  # with reasoning
CACHE_READ_TOKENS = Field(values.count)
CACHE_WRITE_TOKENS = Field(values.count)
COST_USD = Field(values.amount)

TOOLS = Field(read_definitions)  # those on offer
# Every source of TOOLS but events has one of these in its key or its value.
SIGNS_OF_TOOLS = ("tools", "functions", "tool.definitions", "langfuse.")

TOOL_DESCRIPTION = Field(values.label)
TOOL_SCHEMA = Field(schema)
TOOL_NAME = Field(values.label)
TOOL_CALL_ID = Field(values.label)

DOCUMENTS = Field(_documents)  # [{id, content, score}]
