"""Deleting runs and traces, with all that was worked out from them."""

from collections.abc import Collection

from duckdb import DuckDBPyConnection as Cursor

from spanscore.store.api import Changes, among, as_list

_IDS = among("ids")
_OF_A_RUN = ("items", "scores", "eval_calls", "runs")
_OF_A_TRACE = ("spans", "logs", "arrivals", "traces", "tool_calls", "llm_calls")
_SUBJECT = "concat_ws(chr(0), trace_id IS NULL, coalesce(trace_id, session_id), pack, stage)"
# An item of a whole session, or of a trace that is in none and stands for one.
_IS_SESSION = "trace_id IS NULL AND session_id = item_id"
_OF_REVIEW = "starts_with(kind, 'review ')"
_STORED = "stored traces"  # the source of a run that brought no file


def apply(cursor: Cursor, changes: Changes) -> list[str]:
    """Make the deletions among these changes. Returns the traces that went."""
    if changes.deleted_runs:
        delete_runs(cursor, changes.deleted_runs)
    released = changes.released_traces and unclaimed(cursor, changes.released_traces)
    if trace_ids := [*changes.deleted_traces, *released]:
        delete_traces(cursor, trace_ids)
    return trace_ids


def delete_runs(cursor: Cursor, run_ids: Collection[str]) -> None:
    """With their reruns, items, scores, model calls, review queues, and the labels of rows
    that no other run has. Their part of the cache goes with the calls.
    """
    reruns = _column(cursor, f"SELECT run_id FROM internal.runs WHERE rerun_of IN {_IDS}", run_ids)
    run_ids = [*run_ids, *reruns]
    bereft = _column(
        cursor,
        f"SELECT DISTINCT {_SUBJECT} FROM internal.scores WHERE run_id IN {_IDS}"
        " AND newest AND coalesce(trace_id, session_id) IS NOT NULL",
        run_ids,
    )
    labelled = _column(
        cursor,
        f"SELECT DISTINCT subject FROM main.items WHERE run_id IN {_IDS}"
        " AND subject IN (SELECT subject FROM internal.labels)",
        run_ids,
    )
    for table in _OF_A_RUN:
        _delete(cursor, table, f"run_id IN {_IDS}", run_ids)
    # These quote a run's items or labels to a model, and name that run as their own item.
    about_runs = "regexp_matches(run_id, '^(diagnose|calibrate)-')"
    _delete(cursor, "eval_calls", f"{about_runs} AND item_id IN {_IDS}", run_ids)
    orphans = "subject LIKE 'row:%' AND subject NOT IN (SELECT subject FROM main.items)"
    _delete(cursor, "labels", f"subject IN {_IDS} AND {orphans}", labelled)
    _delete(cursor, "saved", f"{_OF_REVIEW} AND (value ->> 'run_id') IN {_IDS}", run_ids)
    if bereft:
        cursor.execute(
            f"UPDATE internal.scores SET newest = true WHERE ({_SUBJECT}, run_id) IN (SELECT"
            f" ({_SUBJECT}, arg_max(run_id, scored_ns)) FROM internal.scores"
            f" WHERE {_SUBJECT} IN {_IDS} GROUP BY {_SUBJECT})",
            {"ids": as_list(bereft)},
        )


def delete_traces(cursor: Cursor, trace_ids: Collection[str]) -> None:
    """With what any run made of them, or of their sessions. A run's summary is left as it was."""
    query = f"SELECT coalesce(session_id, trace_id) FROM internal.traces WHERE trace_id IN {_IDS}"
    if sessions := _column(cursor, query, trace_ids):
        of_sessions = (
            f"trace_id IS NULL AND (run_id, item_id) IN (SELECT (run_id, item_id)"
            f" FROM internal.items WHERE {_IS_SESSION} AND item_id IN {_IDS})"
        )
        for table in ("eval_calls", "scores", "items"):
            _delete(cursor, table, of_sessions, sessions)
        _delete(cursor, "labels", f"subject LIKE 'session:%' AND session_id IN {_IDS}", sessions)
    for table in (*_OF_A_TRACE, "items", "scores", "eval_calls", "labels"):
        _delete(cursor, table, f"trace_id IN {_IDS}", trace_ids)
    _delete(cursor, "queue", f"key IN {_IDS}", trace_ids)


def unclaimed(cursor: Cursor, trace_ids: Collection[str]) -> list[str]:
    """Those that were never sent to the collector, and that no stored run brought in a file."""
    brought = (
        "internal.items WHERE run_id IN"
        f" (SELECT run_id FROM internal.runs WHERE NOT live AND source <> '{_STORED}')"
    )
    return _column(
        cursor,
        f"SELECT trace_id FROM internal.arrivals WHERE trace_id IN {_IDS}"
        " GROUP BY trace_id HAVING NOT bool_or(live)"
        f" EXCEPT SELECT trace_id FROM {brought}"
        " EXCEPT SELECT trace_id FROM internal.traces WHERE coalesce(session_id, trace_id) IN"
        f" (SELECT item_id FROM {brought} AND {_IS_SESSION})",
        trace_ids,
    )


def _column(cursor: Cursor, query: str, ids: Collection[str]) -> list[str]:
    return [value for (value,) in cursor.execute(query, {"ids": as_list(ids)}).fetchall()]


def _delete(cursor: Cursor, table: str, where: str, ids: Collection[str]) -> None:
    cursor.execute(f"DELETE FROM internal.{table} WHERE {where}", {"ids": as_list(ids)})
