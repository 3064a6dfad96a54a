"""Knowing when a call's spans are all in, though OTLP never says so."""

import asyncio
import time

from spanscore.evals.targets.calls import Call, Caller
from spanscore.evals.targets.inbox import Found, Inbox
from spanscore.trace.trace import Trace

_POLL_SECONDS = 0.05
_QUIET_NS = 100_000_000  # a full queue is sent as several requests, one straight after another
_WRAPPING_UP_NS = 100_000_000  # from the end of a server's last span to that of its reply

_UNPLACED = (
    "Spans came that do not carry the context of the call, and may be another item's. Pass the "
    "context on, also to threads, or use --concurrency 1."
)
_NO_ROOT = (
    "Some spans came, but not the outermost one. Have the target end it, and export it with "
    "the rest."
)


class Arrival:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._in_vain = False  # it has waited, and nothing had ever come

    async def of(
        self, call: Call, inbox: Inbox, *, failed: bool
    ) -> tuple[Trace | None, str | None]:
        """The call's trace, and if it cannot be scored, why."""
        deadline = time.monotonic() + self._caller.patience
        hopeless = not inbox.heard_ns and (self._in_vain or failed)
        found, looked_at = inbox.find(call), None
        while not hopeless and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            if time.time_ns() - inbox.heard_ns > _QUIET_NS and looked_at != inbox.arrivals:
                found, looked_at = inbox.find(call), inbox.arrivals
                if found.trace and _is_all_in(found.trace, call, inbox.heard_ns):
                    return found.trace, self._lack(found, inbox)
        if self._caller.patience:
            self._in_vain |= not failed
            found = inbox.find(call)
        return found.trace, self._lack(found, inbox)

    def _lack(self, found: Found, inbox: Inbox) -> str | None:
        if found.doubtful:
            return _UNPLACED
        if found.trace and found.trace.complete:
            return None
        lack = (
            _NO_ROOT if found.trace else f"No spans came from the target. {self._caller.no_spans}"
        )
        return f"{lack} Some were refused: {inbox.fault}." if inbox.fault else lack


def _is_all_in(trace: Trace, call: Call, heard_ns: int) -> bool:
    """No span lacks its parent, they reach to the call's end, and no content is still to come."""
    assert call.ended_ns
    tops = [span for span in trace.spans if span.parent is None]
    last_ns = max(span.end_ns for span in tops)
    return (
        all(span.parent_span_id in (None, call.span_id) for span in tops)
        and (heard_ns > call.ended_ns or last_ns > call.ended_ns - _WRAPPING_UP_NS)
        and not trace.content_gap  # which log records may fill
    )
