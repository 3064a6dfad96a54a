"""Where a run's traces come from: files, or the store. Either way, a piece at a time."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple, TypeVar

from spanscore.evals.sessions import Gathered
from spanscore.evals.trace_sql import matching_traces
from spanscore.otlp.grouping import whole_traces
from spanscore.store.api import Store
from spanscore.store.views import TRACE_COLUMNS
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

PIECE_RECORDS = 2_000

Whole = TypeVar("Whole", Batch, Gathered)


def traces_in(batches: Iterable[Batch]) -> Iterator[Batch]:
    """One batch for each trace that has a span."""
    return (records for records in whole_traces(batches) if records.spans)


def in_pieces(wholes: Iterable[Whole]) -> Iterator[list[Whole]]:
    """Groups that are large enough to be worth a commit."""
    piece: list[Whole] = []
    records = 0
    for whole in wholes:
        piece.append(whole)
        records += len(whole if isinstance(whole, Batch) else whole.records)
        if records >= PIECE_RECORDS:
            yield piece
            piece, records = [], 0
    if piece:
        yield piece


class Filter(NamedTuple):
    """Which traces a run is asked to take: a condition on `traces`, and the earliest start."""

    where: str | None = None
    since: datetime | None = None

    def stored(self, store: Store) -> list[str]:
        """The ids of the settled traces that pass, oldest first."""
        query = f"SELECT trace_id FROM traces WHERE {self.condition()} ORDER BY start_time, 1"
        return list(store.query(query, timeout=600)[0].to_pylist())

    def to_score(self, store: Store) -> list[str]:
        """The same. A lake's come as they arrived, or its files would be read many times."""
        if not store.lake():
            return self.stored(store)
        traces = f"(SELECT {TRACE_COLUMNS}, first_seen FROM internal.traces t) traces"
        order = "first_seen, start_time, trace_id"
        query = f"SELECT trace_id FROM {traces} WHERE {self.condition()} ORDER BY {order}"
        return list(store.query(query, timeout=600)[0].to_pylist())

    def among(self, traces: list[Trace]) -> list[Trace]:
        if not self.where and not self.since:
            return traces
        chosen = matching_traces(traces, self.condition())
        return [trace for trace in traces if trace.trace_id in chosen]

    def condition(self) -> str:
        recent = f"start_time >= TIMESTAMPTZ '{self.since}'" if self.since else "true"
        return f"{recent} AND ({self.where or 'true'}\n)"
