"""What an agent did: its requests to models, its calls to tools and the documents it found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any, Protocol, TypeVar

from spanscore.trace.definitions import ToolDefinition
from spanscore.trace.dialects import fields, langchain, withheld
from spanscore.trace.lazy import lazy
from spanscore.trace.messages import Message
from spanscore.trace.prices import list_price
from spanscore.trace.span import Span, milliseconds
from spanscore.trace.tree import Tree
from spanscore.trace.values import count, to_json

__all__ = ["Document", "LlmCall", "ToolCall", "ToolDefinition"]

T = TypeVar("T")


_RUNS = frozenset({"AGENT", "TOOL"})
_MAX_WRAPPERS = 4  # spans from a model call up to the graph's node that returns its reply


class LlmCall:
    """One request to a model, however many spans recorded it."""

    def __init__(self, *spans: Span, tree: Tree | None = None) -> None:
        self._spans = list(spans)
        self._tree = tree
        self.position = 0
        alone = len(spans) == 1
        self.span = spans[0] if alone else max(spans, key=_how_much_it_says)
        self.span_id = self.span.span_id
        self.error = self.span.failed if alone else any(span.failed for span in spans)
        self._read: _Read = self.span._content.read if alone else partial(_read_any, spans)
        self.model = self._read(fields.MODEL)
        self.provider = self._read(fields.PROVIDER)
        self.input_tokens = self._read(fields.INPUT_TOKENS)  # cached or not
        self.output_tokens = self._read(fields.OUTPUT_TOKENS)
        self.cache_read_tokens = self._read(fields.CACHE_READ_TOKENS)
        self.cache_write_tokens = self._read(fields.CACHE_WRITE_TOKENS)
        cached = (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)
        if self.input_tokens is not None and cached > self.input_tokens:
            self.input_tokens = count(self.input_tokens + cached)  # so it had left them out

    def __repr__(self) -> str:
        return f"<LlmCall {self.position} {self.model!r}>"

    @property
    def duration_ms(self) -> float | None:
        if self.span.start_ns == self.span.end_ns:  # it may only mark the end of a stream
            return milliseconds(min(span.start_ns for span in self._spans), self.span.end_ns)
        return self.span.duration_ms

    @lazy
    def _asked(self) -> Span:
        """Of its spans, the one that best holds the prompt."""
        if len(self._spans) == 1:
            return self.span
        return max(self._spans, key=_how_much_it_was_told)

    @property
    def input_messages(self) -> list[Message]:
        return self._asked._content.input_messages

    @property
    def output_messages(self) -> list[Message]:
        return self.span._content.output_messages

    @lazy
    def tools(self) -> Sequence[ToolDefinition] | None:
        """The tools that this request offered; None unless the telemetry lists them all."""
        if self._tree and not self._tree.may_list_tools:
            return None
        if (own := self._read(fields.TOOLS)) is not None:
            return own
        agent = self._tree.enclosing(_RUNS).get(self.span) if self._tree else None
        if agent is None or agent.kind != "AGENT" or self.span.truncated:
            return None
        return agent._content.tools

    @lazy
    def finish_reason(self) -> str | None:
        """`stop`, `length`, `tool_calls` or `content_filter`; any other in lower case."""
        reason = self._read(fields.FINISH_REASON) or self._reason_in_state()
        if reason == "stop" and any(message.tool_calls for message in self.output_messages):
            return "tool_calls"
        return reason

    def _reason_in_state(self) -> str | None:
        """Some libraries keep it only on the copy of the reply that a span around it returns."""
        if self._tree and not self._tree.has_finish_reasons_in_state:
            return None
        span: Span | None = self.span
        for _ in range(_MAX_WRAPPERS):
            if span is None:
                break
            reasons = span._content.finish_reasons
            if reasons and (found := reasons.get(langchain.reply_key(self.output_messages))):
                return found
            if isinstance(last := span.attributes.get(withheld.LAST_FINISH_REASON), str):
                return last if self._is_last_in(span) else None
            span = span.parent
        return None

    def _is_last_in(self, wrapper: Span) -> bool:
        """Whether no other call, and no step like one around this call, comes after it there."""
        span = self.span
        while span is not wrapper and span.parent:
            later = takewhile(partial(is_not, span), reversed(span.parent.children))
            if any(one.kind in ("LLM", span.kind) and one not in self._spans for one in later):
                return False
            span = span.parent
        return True

    @lazy
    def cost_usd(self) -> float | None:
        """What the span reports, else the list price on the day of the call."""
        if (reported := self._read(fields.COST_USD)) is not None:
            return reported
        if self.model is None or self.input_tokens is None or self.output_tokens is None:
            return None
        return list_price(
            self.model,
            self.provider,
            self.span.start_ns,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cache_read_tokens or 0,
            cache_write_tokens=self.cache_write_tokens or 0,
        )


class _Read(Protocol):
    def __call__(self, field: fields.Field[T], /) -> T | None: ...


def _read_any(spans: Sequence[Span], field: fields.Field[T]) -> T | None:
    for span in spans:
        if (value := span._content.read(field)) is not None:
            return value
    return None


def _how_much_it_was_told(span: Span) -> tuple[bool, bool, bool]:
    content = span._content
    return span.input is not None, not content.sent_in_part, bool(content.conversation)


def _how_much_it_says(span: Span) -> tuple[bool, bool, int, bool, bool]:
    content = span._content
    requests = sum(len(message.tool_calls) for message in content.output_messages)
    answered = withheld.had(content, withheld.ANSWER)
    replied = bool(requests or content.answer or answered)
    whole = not content.reply_in_part
    recorded = (
        content.answer is not None or answered or withheld.had(content, withheld.EMPTY_ANSWER)
    )
    asked = span.input is not None or withheld.had(content, withheld.INPUT)
    return replied, whole, requests, recorded, asked


@dataclass(slots=True, eq=False)
class ToolCall:
    """One call to a tool. Its span is the one that ran it, else the model call that asked."""

    span: Span
    name: str | None
    arguments: Any  # a JSON value; text where they are not valid JSON; None if not captured
    result: str | None = None
    error: bool | None = None  # None if the trace does not show how it went
    duration_ms: float | None = None
    position: int = 0
    requested_by: LlmCall | None = None  # calls that share one were asked for together

    @property
    def definition(self) -> ToolDefinition | None:
        """The tool as the request offered it, else as its own span describes it."""
        offered = self.requested_by.tools if self.requested_by else None
        listed = next((tool for tool in offered or () if tool.name == self.name), None)
        if (listed and listed.parameters) or self.span.kind != "TOOL" or not self.name:
            return listed
        read = self.span._content.read
        if (parameters := read(fields.TOOL_SCHEMA)) is None:
            return listed
        return ToolDefinition(self.name, read(fields.TOOL_DESCRIPTION), parameters)

    @property
    def span_id(self) -> str:
        return self.span.span_id

    @property
    def arguments_json(self) -> str | None:
        """The arguments as JSON text, with every digit of a big integer."""
        return None if self.arguments is None else to_json(self.arguments)


@dataclass(frozen=True, slots=True)
class Document:
    """A document that a retriever returned."""

    span_id: str
    id: str | None
    text: str | None
    score: float | None
