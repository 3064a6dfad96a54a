"""What retention may delete, and deleting it. Times are our own clock's, never a sender's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanscore.store import results
from spanscore.store.api import MAIN_LANE, Store
from spanscore.store.cursor import Cursor
from spanscore.store.deletion import (
    ABOUT_RUNS,
    IDS,
    OF_TRACES,
    column,
    delete,
    delete_traces,
    sessions_of,
)
from spanscore.store.raw import NO_TRACE, Extent

PAGE = 20_000

_TIMEOUT_SECONDS = 120
_LABELLED = """
    SELECT trace_id FROM internal.labels WHERE trace_id IS NOT NULL UNION ALL
    SELECT trace_id FROM internal.traces WHERE {} AND coalesce(session_id, trace_id) IN
        (SELECT session_id FROM internal.labels WHERE trace_id IS NULL AND session_id = item_id)"""
_PLAIN = f"""
    SELECT trace_id, first_seen FROM internal.traces
    WHERE agent_span_count = 0 AND first_seen > $after
        AND trace_id NOT IN (SELECT key FROM internal.queue WHERE lane = '{MAIN_LANE}')"""

# A run may still have been judging the trace when it expired.
_OUTLIVED_ITS_TRACE = """trace_id IS NOT NULL
    AND trace_id NOT IN (SELECT trace_id FROM internal.arrivals)"""


class Candidate(NamedTuple):
    trace_id: str
    revision: int
    size: int
    arrived_at: float


def candidates(store: Store, before: float, after: int, *, plain: bool) -> list[Candidate]:
    """A page of arrivals, oldest first, from `after` a revision to `before` a time."""
    old = (
        f"SELECT {', '.join(Candidate._fields)} FROM internal.arrivals"
        " WHERE revision > $after AND arrived_at < $before"
    )
    if plain:
        old += (
            f" AND (trace_id, revision) IN ({_PLAIN}) UNION ALL {old} AND trace_id = '{NO_TRACE}'"
        )
    query = (
        f"FROM ({old}) WHERE trace_id NOT IN ({_LABELLED.format('true')})"
        f" ORDER BY revision LIMIT {PAGE}"
    )
    table = store.query(query, {"before": before, "after": after}, timeout=_TIMEOUT_SECONDS)
    return list(map(Candidate._make, results.rows(table)))


def still_due(cursor: Cursor, known: Mapping[str, Extent], before: float) -> list[str]:
    """Those that have had no span since, and no label, as the deleting transaction sees it."""
    if not known:
        return []
    first, last = _within(known)
    return column(
        cursor,
        f"SELECT trace_id FROM internal.arrivals WHERE revision BETWEEN {first} AND {last}"
        f" AND {OF_TRACES} GROUP BY trace_id HAVING max(arrived_at) < {before!r}::DOUBLE"
        f" EXCEPT ({_LABELLED.format(f'first_seen BETWEEN {first} AND {last}')})",
        known,
    )


def expire_traces(cursor: Cursor, due: Mapping[str, Extent]) -> set[str]:
    """Returns the keys of those traces and sessions that a judge may be busy with."""
    first, last = _within(due)
    near = f"first_seen BETWEEN {first} AND {last}"
    # What is made of a session quotes its turns, and a plain trace is none.
    sessions = sessions_of(cursor, due, f"{near} AND (agent_span_count > 0 OR session_id IS NULL)")
    query = f"SELECT DISTINCT key FROM internal.queue WHERE lane <> '{MAIN_LANE}' AND key IN {IDS}"
    busy = column(cursor, query, {*due, *sessions})
    delete_traces(cursor, due, sessions, (first, last))
    return set(busy)


def expire_logs(cursor: Cursor, revisions: Sequence[int]) -> None:
    """The records of no trace that came in these commits."""
    near = f"revision BETWEEN {min(revisions)} AND {max(revisions)} AND revision::TEXT IN {IDS}"
    ids = list(map(str, revisions))
    delete(cursor, "logs", f"trace_id IS NULL AND {near}", ids)
    delete(cursor, "arrivals", f"trace_id = '{NO_TRACE}' AND {near}", ids)


def expire_rest(cursor: Cursor, before: float) -> None:
    """What grows with traffic, or quotes it, and belongs to no one trace."""
    for table, where in {
        "counted": "time_ns < ?",
        "alerts": "resolved_ns < ?",
        "eval_calls": f"started_ns < ? AND ({ABOUT_RUNS} OR {_OUTLIVED_ITS_TRACE})",
    }.items():
        cursor.delete(table, where, [int(before * 1e9)])


def _within(traces: Mapping[str, Extent]) -> tuple[int, int]:
    return (
        min(extent.first_seen for extent in traces.values()),
        max(extent.revision for extent in traces.values()),
    )
