"""What LangChain and LangGraph say of a run, in whichever library's spans it ends up."""

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from spanscore.trace.dialects import fields
from spanscore.trace.dialects.fields import Dialect
from spanscore.trace.dialects.sources import Inside, Source, Through
from spanscore.trace.messages import Message, read_message
from spanscore.trace.values import dig, first, unquoted

_FLATTENED = (
    *("langfuse.observation.metadata", "langsmith.metadata"),
    "traceloop.association.properties",
)
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_INTERRUPT = re.compile(r"(?:[\w.]+\.)?(?:Graph|Node)Interrupt\b|[(\[]*Interrupt\(value=")


def _metadata(*names: str) -> list[Source]:
    flat = (Through(f"{prefix}.{name}", unquoted) for name in names for prefix in _FLATTENED)
    return [*(Inside("metadata", name) for name in names), *flat]


def is_interrupt(error: str | None) -> bool:
    """Whether an exception's type or text is LangGraph's way to wait for a person."""
    return bool(error and _INTERRUPT.match(error))


def reply_key(messages: Iterable[Message]) -> Hashable:
    """What a reply has in common with its copy in a graph's state."""
    return tuple((m.text, *(request.id for request in m.tool_calls)) for m in messages)


def finish_reasons(state: Any) -> dict[Hashable, str | None]:
    """Why each reply in a state ended, by its `reply_key`. Of two alike, the later speaks."""
    reasons = {}
    for reply in _replies(state):
        if isinstance(about := reply["response_metadata"], dict):
            reason = dig(about, "incomplete_details", "reason") or first(about, *_REASON_KEYS)
            key = reply_key(read_message("assistant", reply))
            reasons[key] = fields.FINISH_REASON.convert(reason)
    return reasons


def _replies(state: Any) -> Iterator[dict[str, Any]]:
    waiting = [state]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict) and "response_metadata" in node:
            yield node
        elif isinstance(node, dict | list):
            waiting += reversed(node.values() if isinstance(node, dict) else node)


DIALECT = Dialect(
    fields={
        fields.SESSION_ID: _metadata("session_id", "thread_id", "conversation_id"),
        fields.PROVIDER: _metadata("ls_provider"),
    },
)
