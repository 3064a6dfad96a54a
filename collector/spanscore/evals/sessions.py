"""Gathering the traces of each session. A trace with no session id goes by its own id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from spanscore.otlp.grouping import regrouped
from spanscore.store.api import Store, among, as_list, read_in_pieces
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

MAX_TRACES = 1_000

_KEY = "coalesce(session_id, trace_id)"


class Gathered(NamedTuple):
    """The records of a session's traces: all of them, or one more than MAX_TRACES."""

    key: str
    records: Batch


def gathered(traces: Iterable[Trace]) -> Iterator[Gathered]:
    keyed = ((trace.session_id or trace.trace_id, trace._records) for trace in traces)
    for key, parts in regrouped(keyed):
        yield Gathered(key, Batch.joined(islice(parts, MAX_TRACES + 1)))


def stored_keys(store: Store, trace_ids: Sequence[str]) -> list[str]:
    """The sessions that these settled traces are in, oldest first."""
    query = (
        f"SELECT {_KEY} AS key FROM traces WHERE trace_id IN {among('given')}"
        " GROUP BY key ORDER BY min(start_time), key"
    )
    return list(store.query(query, {"given": as_list(trace_ids)}, timeout=600)[0].to_pylist())


def read_stored(store: Store, keys: Sequence[str]) -> Iterator[Gathered]:
    """These sessions in order, each read when it is due. One that has no traces left is empty."""
    members = store.query(
        f"SELECT {_KEY} AS key, trace_id FROM traces WHERE key IN {among('given')}"
        f" QUALIFY row_number() OVER (PARTITION BY key) <= {MAX_TRACES + 1}",
        {"given": as_list(keys)},
        timeout=600,
    )
    trace_ids = defaultdict(list)
    for key, trace_id in zip(members[0].to_pylist(), members[1].to_pylist(), strict=True):
        trace_ids[key].append(trace_id)
    pieces = read_in_pieces(store, [id_ for key in keys for id_ in trace_ids[key]])
    records = (stored.records for piece in pieces for stored in piece)
    for key in keys:
        yield Gathered(key, Batch.joined(next(records) for _ in trace_ids[key]))
