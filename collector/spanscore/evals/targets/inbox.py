"""The records that targets send, sorted by the call that they belong to."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from spanscore.evals.targets.calls import Call
from spanscore.otlp.grouping import end_of, records_of
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.trace.tree import PARENT_IS_REMOTE

_CLOCK_ERROR_NS = 2_000_000  # some SDKs count in milliseconds


class Found(NamedTuple):
    trace: Trace | None
    doubtful: bool  # spans came that may be this call's, or another's


class Inbox:
    """For any thread. A stray is a trace that took no notice of its call's context.

    If `shared`, others than spanscore may be using the target, so only its input places a stray.
    """

    def __init__(self, *, shared: bool = False) -> None:
        self.arrivals = 0
        self.heard_ns = 0  # when spans last came
        self.fault: str | None = None  # why some were last turned away
        self._shared = shared
        self._lock = threading.Lock()
        self._open: set[Call] = set()
        self._calls: list[Call] = []  # those, and the ones that overlapped them
        self._owners: dict[str, Call] = {}
        self._records: dict[str, Batch] = {}
        self._strays: dict[str, Trace] = {}

    @contextmanager
    def expecting(self, call: Call) -> Iterator[None]:
        with self._lock:
            self._open.add(call)
            self._calls.append(call)
            self._owners[call.trace_id] = call
        try:
            yield
        finally:
            with self._lock:
                self._open.remove(call)
                self._forget()

    def put(self, batch: Batch, owner: Call | None = None) -> None:
        with self._lock:
            self.arrivals += 1
            if batch.spans:
                self.heard_ns = time.time_ns()
            for trace_id, records in batch.by_trace().items() if self._open else ():
                if known := self._owners.get(trace_id, owner):
                    if known not in self._open:
                        continue
                    self._owners[trace_id] = known
                self._records.setdefault(trace_id, Batch()).extend(records)
                self._strays.pop(trace_id, None)

    def find(self, call: Call) -> Found:
        """What has come so far, as one trace."""
        with self._lock:
            own, doubtful = [], False
            for trace_id, records in self._records.items():
                owner = self._owners.get(trace_id)
                owners = [owner] if owner else self._possible_owners(trace_id)
                if owners == [call]:
                    own.append(Batch.joined([records]))
                elif call in owners:
                    doubtful = True
        return Found(_as_one(own, call), doubtful)

    def _possible_owners(self, trace_id: str) -> list[Call]:
        if not self._records[trace_id].spans:
            return []
        if trace_id not in self._strays:
            self._strays[trace_id] = Trace(self._records[trace_id].distinct())
        stray = self._strays[trace_id]
        if not stray.steps:
            return []
        if len(self._calls) == 1 and not self._shared:
            return self._calls
        under_way = [call for call in self._calls if _began_during(stray, call)]
        said = (stray.input or "").strip()
        asked = [call for call in under_way if (call.item.input or "").strip() == said]
        return asked if asked or self._shared else under_way

    def _forget(self) -> None:
        since = min((call.started_ns for call in self._open), default=time.time_ns())
        self._calls = [c for c in self._calls if c in self._open or (c.ended_ns or 0) >= since]
        kept = set(self._calls)
        for trace_id, records in list(self._records.items()):
            owner = self._owners.get(trace_id)
            is_past = not self._open or max(map(end_of, records_of(records))) < since
            if (owner not in self._open) if owner else is_past:
                del self._records[trace_id]
                self._strays.pop(trace_id, None)
        self._owners = {id_: call for id_, call in self._owners.items() if call in kept}


def _began_during(trace: Trace, call: Call) -> bool:
    return call.started_ns - _CLOCK_ERROR_NS <= trace.start_ns <= (call.ended_ns or trace.start_ns)


def _as_one(traces: list[Batch], call: Call) -> Trace | None:
    """Several traces become what they would have been, had each taken the call's context."""
    if not (traces := [records for records in traces if records.spans]):
        return None
    records = Batch.joined(traces).distinct()
    if len(traces) > 1:
        records.logs = [log._replace(trace_id=call.trace_id) for log in records.logs]
        records.spans = [
            span._replace(
                trace_id=call.trace_id, parent_span_id=span.parent_span_id or call.span_id
            )
            for span in records.spans
        ]
    records.spans = [
        span._replace(flags=span.flags | PARENT_IS_REMOTE)  # older SDKs leave it out
        if span.parent_span_id == call.span_id
        else span
        for span in records.spans
    ]
    return Trace(records)
