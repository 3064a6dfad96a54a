"""Which spans are requests to a model, and which only repeat or resemble one."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple, TypeVar

from spanscore.trace.calls import LlmCall
from spanscore.trace.counting.streams import join_stream_ends
from spanscore.trace.dialects import fields, withheld
from spanscore.trace.span import Span
from spanscore.trace.tree import Tree

N = TypeVar("N", int, float)

# Bounds on the search for a twin among simultaneous calls with equal token counts.
_MAX_LOOKALIKES = 64
_MAX_RECORDINGS = 8
_NEARLY_ALL = 0.95


def find_llm_calls(tree: Tree) -> list[LlmCall]:
    order = {s: i for i, s in enumerate(tree.spans) if s.kind == "LLM" and not _only_prepares(s)}
    if any(span.children for span in order):
        recordings = sorted(_merge_nested(tree, order), key=lambda spans: order[spans[0]])
    else:
        recordings = [[span] for span in order]
    if any(0 < span.start_ns == span.end_ns for span in order):
        recordings = join_stream_ends(recordings)
    calls = [LlmCall(*spans, tree=tree) for spans in recordings]
    if any(_overlap(a[0], b[0]) for a, b in pairwise(recordings)):
        calls = [LlmCall(*call._spans, tree=tree) for call in _merge_twins(calls)]
    for position, call in enumerate(calls):
        call.position = position
    return calls


def total(calls: Iterable[LlmCall], part: Callable[[LlmCall], N | None]) -> N | None:
    """The sum over model calls. It is unknown if a call that succeeded lacks its part."""
    parts = []
    for call in calls:
        if (value := part(call)) is not None:
            parts.append(value)
        elif not call.error:
            return None
    return sum(parts) if parts else None


def _only_prepares(span: Span) -> bool:
    """Whether this is a helper marked as a model call: what it returns is itself a request."""
    if not withheld.returns_messages(span._content) or span.failed:
        return False
    read = span._content.read
    return not (
        read(fields.INPUT_TOKENS) or read(fields.FINISH_REASON) or read(fields.OUTPUT_MESSAGES)
    )


def _asks_for_tools(span: Span) -> bool:
    return any(message.tool_calls for message in span._content.output_messages)


def _overlap(a: Span, b: Span) -> bool:
    return a.start_ns < b.end_ns and b.start_ns < a.end_ns


class _Usage(NamedTuple):
    """What an LLM span stands for: its own call, or the calls inside it."""

    span: Span
    input_tokens: int | None
    output_tokens: int | None
    only_call: list[Span] | None  # the spans that record it, if it is one call


def _merge_nested(tree: Tree, candidates: Iterable[Span]) -> list[list[Span]]:
    """An LLM span around others is no call of its own, unless its numbers say so."""
    wanted = set(candidates)
    enclosing = tree.enclosing(frozenset({"LLM", "TOOL", "AGENT"}))
    inside: defaultdict[Span | None, list[_Usage]] = defaultdict(list)
    calls = []
    around_calls: set[Span | None] = set()
    for span in reversed(tree.outermost_first):
        if span in wanted or span in around_calls:
            around_calls.add(span.parent)
        if span not in wanted:
            continue
        read = span._content.read
        own = _Usage(span, read(fields.INPUT_TOKENS), read(fields.OUTPUT_TOKENS), None)
        inner = inside.pop(span, [])
        if own.input_tokens or read(fields.MODEL):  # a real call is over before the next begins
            inner = [usage for usage in inner if usage.span.start_ns <= span.end_ns]
        elif not inner and span in around_calls and not _asks_for_tools(span):
            continue  # an application's own span around an agent, labelled as a model call
        summed = _sum(span, inner)
        if inner and (_repeats(own, summed) or any(_same_request(own, one) for one in inner)):
            if summed.only_call:
                summed.only_call.append(span)
            own = summed
        else:
            calls.append([span])
            own = own._replace(only_call=calls[-1])
        inside[enclosing.get(span)].append(own)
    return calls


def _sum(span: Span, inner: list[_Usage]) -> _Usage:
    # Attempts that failed before a retry are calls too, but the outer span describes the retry.
    answered = [usage for usage in inner if not usage.span.failed] or inner[:1]
    inputs = [usage.input_tokens for usage in answered if usage.input_tokens is not None]
    outputs = [usage.output_tokens for usage in answered if usage.output_tokens is not None]
    only_call = answered[0].only_call if len(answered) == 1 else None
    return _Usage(span, sum(inputs) or None, sum(outputs) or None, only_call)


def _repeats(outer: _Usage, inner: _Usage) -> bool:
    # One count is enough, since libraries differ on cached and on reasoning tokens.
    pairs = ((outer.input_tokens, inner.input_tokens), (outer.output_tokens, inner.output_tokens))
    known = [ours == theirs for ours, theirs in pairs if ours and theirs]
    return not known or any(known)


def _same_request(outer: _Usage, inner: _Usage) -> bool:
    """LiteLLM writes one of several calls onto the span around them, and libraries miscount."""
    if outer.input_tokens and outer[1:3] == inner[1:3]:
        return True
    a, b = outer.span, inner.span
    response_id = a._content.read(fields.RESPONSE_ID)
    if response_id and response_id == b._content.read(fields.RESPONSE_ID):
        return True
    fills_it = b.end_ns - b.start_ns >= _NEARLY_ALL * (a.end_ns - a.start_ns) > 0
    return fills_it and a._record.scope != b._record.scope


def _merge_twins(calls: list[LlmCall]) -> list[LlmCall]:
    """Two libraries can record one request side by side, neither span inside the other."""
    kept = []
    by_response: dict[str | None, LlmCall] = {}
    by_usage: defaultdict[object, deque[LlmCall]] = defaultdict(
        lambda: deque(maxlen=_MAX_LOOKALIKES)
    )
    for call in calls:
        response_id = call._read(fields.RESPONSE_ID)
        usage = call.input_tokens, call.output_tokens, call.error
        twin = by_response.get(response_id) if response_id else None
        if not (twin and _is_same_response(twin, call)):
            twin = next((other for other in by_usage[usage] if _are_twins(other, call)), None)
        if twin:
            twin._spans += call._spans
        else:
            kept.append(call)
            by_usage[usage].append(call)
        by_response[response_id] = twin or call
    return kept


def _is_same_response(a: LlmCall, b: LlmCall) -> bool:
    """Some servers repeat their ids, but one library does not count one prompt in two ways."""
    ours, theirs = a._spans[0], b._spans[0]
    counts_differ = a.input_tokens and b.input_tokens and a.input_tokens != b.input_tokens
    one_library = ours._record.scope == theirs._record.scope
    return _overlap(ours, theirs) and not (one_library and counts_differ)


def _are_twins(a: LlmCall, b: LlmCall) -> bool:
    """Whether calls with equal token counts are one. A library records a request only once."""
    if len(a._spans) >= _MAX_RECORDINGS or not _overlap(a._spans[0], b._spans[0]):
        return False
    if any(span._record.scope == b._spans[0]._record.scope for span in a._spans):
        return False
    ids = a._read(fields.RESPONSE_ID), b._read(fields.RESPONSE_ID)
    ours, theirs = a.model or "", b.model or ""
    return (None in ids or ids[0] == ids[1]) and (ours in theirs or theirs in ours)
