"""Spans and logs as they arrived: keeping each once, and reading traces back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from duckdb import ConstantExpression

from spanscore.store.api import NewKind, StoredTrace, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.recent import Recent
from spanscore.store.revisions import Revisions, near
from spanscore.store.tables import AMONG, insert, select
from spanscore.trace.records import Batch, LogRecord, SpanRecord

PIECE_BYTES = 16 << 20
NO_TRACE = ""  # in the arrival of log records that belong to none

_RECORD_OVERHEAD_BYTES = 500
_MOST_RANGES = 32


class Arrival(NamedTuple):
    trace_id: str
    revision: int
    size: int
    rooted: bool  # a span with no parent has arrived
    live: bool  # it has been queued for live scoring
    arrived_at: float  # by our own clock, in seconds since the Unix epoch


class Extent(NamedTuple):
    """A trace's arrivals, summed up."""

    first_seen: int
    revision: int
    size: int
    rooted: bool
    live: bool
    revisions: list[int]


def extents(
    cursor: Cursor, trace_ids: Collection[str], ranges: list[Revisions]
) -> dict[str, Extent]:
    """`ranges` hold all the arrivals of these traces."""
    if not ranges:
        return {}
    if len(ranges) > _MOST_RANGES:
        ranges = [(ranges[0][0], ranges[-1][1])]
    arrivals = " UNION ALL ".join(
        f"FROM internal.arrivals WHERE revision BETWEEN {first} AND {last}"
        for first, last in ranges
    )
    rows = cursor.execute(
        "SELECT trace_id, min(revision), max(revision), sum(size), bool_or(rooted), bool_or(live),"
        f" list(revision) FROM ({arrivals}) WHERE trace_id IN {AMONG} GROUP BY trace_id",
        [as_list(trace_ids)],
    ).fetchall()
    return {trace_id: Extent(*extent) for trace_id, *extent in rows}


def keep(
    cursor: Cursor,
    batch: Batch,
    known: Mapping[str, Extent],
    revision: int,
    now: float,
    *,
    live: bool,
) -> list[Arrival]:
    """Store what is new in a distinct batch. Returns an arrival for each trace that changed."""
    news = Batch(_new_spans(cursor, batch.spans, known), _new_logs(cursor, batch.logs, known))
    insert_records(cursor, news, revision)
    changed = news.by_trace()
    if live:
        # A trace that a run brought along from a file is still news to live scoring.
        changed = {id_: Batch() for id_, extent in known.items() if not extent.live} | changed
    arrivals = [
        Arrival(
            trace_id,
            revision,
            _size(records),
            rooted=any(span.parent_span_id is None for span in records.spans)
            or (trace_id in known and known[trace_id].rooted),
            live=live,
            arrived_at=now,
        )
        for trace_id, records in changed.items()
    ]
    loose = Batch([], [log for log in news.logs if not log.trace_id])
    of_logs = [Arrival(NO_TRACE, revision, _size(loose), False, live, now)] if loose else []
    cursor.append("arrivals", arrivals + of_logs)
    return arrivals


def insert_records(cursor: Cursor, batch: Batch, revision: int) -> None:
    spans, logs = batch.spans, batch.logs
    insert(cursor, "spans", spans, revision=[revision] * len(spans))
    insert(cursor, "logs", logs, revision=[revision] * len(logs), position=range(len(logs)))


def read_some(
    cursor: Cursor, trace_ids: list[str], known: Mapping[str, Extent], recent: Recent
) -> list[StoredTrace]:
    piece: list[str] = []
    size = 0
    for trace_id in trace_ids:
        size += known[trace_id].size if trace_id in known else 0
        if piece and size > PIECE_BYTES:
            break
        piece.append(trace_id)
    records = {id_: recent.take(id_, known[id_].revision) for id_ in piece if id_ in known}
    wanted = {trace_id: known[trace_id] for trace_id in records if records[trace_id] is None}
    records |= _records_of(cursor, wanted)
    return [
        StoredTrace(id_, known[id_].revision if id_ in known else 0, records.get(id_) or Batch())
        for id_ in piece
    ]


def unlike_stored(
    cursor: Cursor, traces: Mapping[str, Batch], known: Mapping[str, Extent]
) -> set[str]:
    """Those of these traces that the store has with other content."""
    held = {trace_id: known[trace_id] for trace_id in traces if trace_id in known}
    stored = _records_of(cursor, held)
    return {
        trace_id
        for trace_id, records in stored.items()
        if {*records.spans, *records.logs} != {*traces[trace_id].spans, *traces[trace_id].logs}
    }


def set_kinds(cursor: Cursor, kinds: Iterable[NewKind], known: Mapping[str, Extent]) -> None:
    by_kind = defaultdict(list)
    for new in kinds:
        by_kind[new.kind].append(new.trace_id + new.span_id)
    for kind, keys in by_kind.items():
        replacement = f"{ConstantExpression(kind)}::TEXT AS kind"
        cursor.rewrite("spans", replacement, _of_spans(known), [as_list(known), as_list(keys)])


def _new_spans(
    cursor: Cursor, spans: list[SpanRecord], known: Mapping[str, Extent]
) -> list[SpanRecord]:
    """The spans that are not stored as they are. Their earlier versions are deleted."""
    candidates = [span for span in spans if span.trace_id in known]
    if not candidates:
        return spans
    where, ids = _of_spans(known), as_list(known)
    stored = set(select(cursor, "spans", SpanRecord, where, [ids, _keys(candidates)]))
    if outdated := stored.difference(candidates):
        cursor.delete("spans", where, [ids, _keys(outdated)])
    return [span for span in spans if span not in stored] if stored else spans


def _new_logs(
    cursor: Cursor, logs: list[LogRecord], known: Mapping[str, Extent]
) -> list[LogRecord]:
    """Log records have no id, so one that equals a stored one in every field is a resend."""
    stored: set[LogRecord] = set()
    same_moment = f"time_ns || ' ' || observed_ns IN {AMONG}"
    if traced := [log for log in logs if log.trace_id in known]:
        where = f"{_of_traces(known)} AND {same_moment}"
        stored.update(select(cursor, "logs", LogRecord, where, [as_list(known), _moments(traced)]))
    if loose := [log for log in logs if not log.trace_id]:
        times = [log.time_ns for log in loose]
        where = f"trace_id IS NULL AND time_ns BETWEEN ? AND ? AND {same_moment}"
        parameters = [min(times), max(times), _moments(loose)]
        stored.update(select(cursor, "logs", LogRecord, where, parameters))
    return [log for log in logs if log not in stored]


def _records_of(cursor: Cursor, traces: Mapping[str, Extent]) -> dict[str, Batch]:
    if not traces:
        return {}
    where, ids = _of_traces(traces), [as_list(traces)]
    spans = select(cursor, "spans", SpanRecord, where, ids)
    logs = select(cursor, "logs", LogRecord, f"{where} ORDER BY revision, position", ids)
    return Batch(spans, logs).by_trace()


def _of_traces(traces: Mapping[str, Extent]) -> str:
    """It takes their ids as a parameter."""
    revisions = (revision for extent in traces.values() for revision in extent.revisions)
    return f"{near('revision', revisions)} AND trace_id IN {AMONG}"


def _of_spans(traces: Mapping[str, Extent]) -> str:
    return f"{_of_traces(traces)} AND trace_id || span_id IN {AMONG}"


def _keys(spans: Iterable[SpanRecord]) -> str:
    return as_list([span.trace_id + span.span_id for span in spans])


def _moments(logs: Iterable[LogRecord]) -> str:
    return as_list({f"{log.time_ns} {log.observed_ns}" for log in logs})


def _size(records: Batch) -> int:
    return (
        len(records) * _RECORD_OVERHEAD_BYTES
        + sum(
            len(s.attributes)
            + len(s.events)
            + len(s.links)
            + len(s.resource)
            + len(s.name)
            + len(s.status_message or "")
            for s in records.spans
        )
        + sum(len(log.attributes) + len(log.body or "") + len(log.resource) for log in records.logs)
    )
