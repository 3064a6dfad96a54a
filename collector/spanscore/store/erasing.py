"""Deleting on request. Unlike retention, it also takes the copies that people have made."""

import time
from collections.abc import Collection

from spanscore.store import quotations
from spanscore.store.api import Changes, among, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.deletion import (
    ABOUT_RUNS,
    IDS,
    OF_TRACES,
    SESSION_LABELS,
    column,
    delete,
    delete_traces,
    sessions_of,
)
from spanscore.store.latecomers import Latecomers

# These are SQL, with the traces in $ids and the sessions in $sessions.
SESSIONS = among("sessions")
LOG_KEY = "(revision || ' ' || position)"
CASES = (
    f"starts_with(kind, 'dataset:') AND ((value ->> '$.metadata.trace_id') IN {IDS}"
    f" OR (value ->> '$.metadata.session_id') IN {SESSIONS})"
)
# Items that were read from a case, which names its trace, or from any row that names the session.
COPIES = (
    "run_id IN (SELECT run_id FROM internal.runs WHERE NOT live)"
    f" AND ((metadata ->> 'trace_id') IN {IDS} OR session_id IN {SESSIONS})"
)


def erase(cursor: Cursor, changes: Changes, latecomers: Latecomers, revision: int) -> None:
    trace_ids, whole = changes.deleted_traces, changes.deleted_sessions
    given = {"ids": as_list(trace_ids), "sessions": as_list(whole)}
    query = f"SELECT min(arrived_at) FROM internal.arrivals WHERE {OF_TRACES}"
    # With no trace to go by, any text may quote the session or the logs.
    since_ns = int((column(cursor, query, trace_ids)[0] or 0) * 1e9)
    sessions = {*whole, *sessions_of(cursor, trace_ids)}

    copies = cursor.execute(
        f"SELECT run_id, item_id, subject FROM main.items WHERE {COPIES}", given
    )
    marked = _delete_items(cursor, copies.fetchall())
    marked |= delete_traces(cursor, trace_ids, sessions)
    cursor.delete("saved", CASES, given)
    delete(cursor, "labels", SESSION_LABELS, sessions)
    delete(cursor, "labels", f"session_id IN {IDS}", whole)
    delete(cursor, "logs", f"trace_id IS NULL AND {LOG_KEY} IN {IDS}", changes.deleted_logs)
    cursor.delete("eval_calls", f"{ABOUT_RUNS} AND started_ns >= ?", [since_ns])
    quotations.out_of_alerts(cursor, range(since_ns, time.time_ns()))
    latecomers.mark(cursor, {*trace_ids, *sessions, *marked}, revision)
    latecomers.doubt(cursor, since_ns)


def _delete_items(cursor: Cursor, items: Collection[tuple[str, str, str]]) -> set[str]:
    """Each is a run's id, an item's, and its subject. Returns the runs."""
    keys = {f"{run_id} {item_id}" for run_id, item_id, _ in items}
    for table in ("eval_calls", "scores", "items"):
        delete(cursor, table, f"(run_id || ' ' || item_id) IN {IDS}", keys)
    subjects = {subject for *_, subject in items}
    delete(cursor, "labels", f"subject IN {IDS}", subjects)
    quotations.out_of_queues(cursor, subjects)
    quotations.out_of_summaries(cursor, runs := {run_id for run_id, *_ in items})
    return runs
