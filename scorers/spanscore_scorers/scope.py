"""The steps and calls that an item answers for: a session's, a trace's, or those below a span."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Generic, TypeVar

from spanscore import Item

if TYPE_CHECKING:
    from spanscore import LlmCall, Span, ToolCall, Trace

Call = TypeVar("Call", "ToolCall", "LlmCall")

NO_TRACE = "This check needs a trace or a session, and the item has none."
NO_TOOL_CALLS = "There are no tool calls."
ANSWER_TOOL = "final_answer"


def gives_answer(tool: str | None) -> bool:
    """Whether it only hands the answer over. pydantic-ai has one for each type of output."""
    return tool in (ANSWER_TOOL, "final_result") or (tool or "").startswith("final_result_")


def turns(item: Item) -> Sequence[Trace]:
    if item.trace is not None:
        return (item.trace,)
    return item.session.turns if item.session else ()


def top_span(item: Item) -> Span:
    """What to blame when no one step is at fault."""
    return item.span or turns(item)[-1].root


def tool_calls(item: Item) -> Sequence[ToolCall]:
    if item.trace and item.span:
        return tools_by_span(item.trace).below(item.span)
    run = item.trace or item.session
    return run.tool_calls if run else ()


def llm_calls(item: Item) -> Sequence[LlmCall]:
    if item.trace and item.span:
        return models_by_span(item.trace).below(item.span)
    run = item.trace or item.session
    return run.llm_calls if run else ()


def calls_gap(item: Item) -> str | None:
    """Why there may have been more tool calls than the item shows."""
    for trace in turns(item):
        if gap := trace.tool_calls_gap:
            return gap
    return None


def why_no_calls(item: Item) -> str:
    return (calls_gap(item) or NO_TOOL_CALLS) if turns(item) else NO_TRACE


class BySpan(Generic[Call]):
    """A trace's calls in the tree's order, where those below any span lie side by side."""

    def __init__(self, trace: Trace, calls: Sequence[Call]) -> None:
        self._calls: Sequence[Call] = calls
        self._extent = _extents(trace)
        self.calls: list[Call] = sorted(calls, key=lambda call: self._extent[call.span].start)
        self.positions = [call.position for call in self.calls]
        self._starts = [self._extent[call.span].start for call in self.calls]

    def stretch(self, span: Span) -> slice:
        """Where in `calls` those at and below a span are."""
        extent = self._extent[span]
        return self._between(extent.start, extent.stop)

    def below(self, span: Span) -> list[Call]:
        """The calls at and below a span, in the order they were made."""
        return list(map(self._calls.__getitem__, sorted(self.positions[self.stretch(span)])))

    def at(self, span: Span) -> list[Call]:
        start = self._extent[span].start
        return self.calls[self._between(start, start + 1)]

    def _between(self, start: int, stop: int) -> slice:
        return slice(bisect_left(self._starts, start), bisect_left(self._starts, stop))


@lru_cache(maxsize=1)  # the spans of one trace are scored one after another
def tools_by_span(trace: Trace) -> BySpan[ToolCall]:
    return BySpan(trace, trace.tool_calls)


@lru_cache(maxsize=1)
def models_by_span(trace: Trace) -> BySpan[LlmCall]:
    return BySpan(trace, trace.llm_calls)


@lru_cache(maxsize=1)
def _extents(trace: Trace) -> dict[Span, range]:
    """The numbers that a walk of the tree, parents first, gives to a span and all below it."""
    walk: list[Span] = []
    waiting = [span for span in reversed(trace.spans) if span.parent is None]
    while waiting:
        walk.append(waiting.pop())
        waiting += reversed(walk[-1].children)
    extents: dict[Span, range] = {}
    for number, span in reversed(list(enumerate(walk))):
        stop = extents[span.children[-1]].stop if span.children else number + 1
        extents[span] = range(number, stop)
    return extents
