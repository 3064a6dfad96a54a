"""Deleting runs and traces, with all that was worked out from them."""

from collections.abc import Collection
from typing import Any

from spanscore.store import quotations
from spanscore.store.api import among, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.following import note_deletion
from spanscore.store.revisions import Revisions

IDS = among("ids")
OF_TRACES = f"trace_id IN {IDS}"
ABOUT_RUNS = f"regexp_matches(run_id, '^({'|'.join(quotations.ABOUT_RUNS)})')"
# An item of a whole session, or of a trace that is in none and stands for one.
IS_SESSION = "trace_id IS NULL AND session_id = item_id"
SESSION_LABELS = f"subject LIKE 'session:%' AND session_id IN {IDS}"

_OF_A_RUN = ("items", "scores", "eval_calls", "runs")
_BY_FIRST_SEEN = ("scores", "items", "traces", "tool_calls", "llm_calls")
_BY_REVISION = ("spans", "logs", "arrivals")
_SUBJECT = "concat_ws(chr(0), trace_id IS NULL, coalesce(trace_id, session_id), pack, stage)"
_OF_REVIEW = "starts_with(kind, 'review ')"
_STORED = "stored traces"  # the source of a run that brought no file


def delete_runs(cursor: Cursor, run_ids: Collection[str]) -> None:
    """With their reruns, items, scores, model calls, review queues, and the labels of rows
    that no other run has. Their part of the cache goes with the calls.
    """
    reruns = column(cursor, f"SELECT run_id FROM internal.runs WHERE rerun_of IN {IDS}", run_ids)
    run_ids = [*run_ids, *reruns]
    bereft = column(
        cursor,
        f"SELECT DISTINCT {_SUBJECT} FROM internal.scores WHERE run_id IN {IDS}"
        " AND newest AND coalesce(trace_id, session_id) IS NOT NULL",
        run_ids,
    )
    labelled = column(
        cursor,
        f"SELECT DISTINCT subject FROM main.items WHERE run_id IN {IDS}"
        " AND subject IN (SELECT subject FROM internal.labels)",
        run_ids,
    )
    for table in _OF_A_RUN:
        delete(cursor, table, f"run_id IN {IDS}", run_ids)
    delete(cursor, "eval_calls", f"{ABOUT_RUNS} AND item_id IN {IDS}", run_ids)
    orphans = "subject LIKE 'row:%' AND subject NOT IN (SELECT subject FROM main.items)"
    delete(cursor, "labels", f"subject IN {IDS} AND {orphans}", labelled)
    delete(cursor, "saved", f"{_OF_REVIEW} AND (value ->> 'run_id') IN {IDS}", run_ids)
    if bereft:
        heirs = (
            f"({_SUBJECT}, run_id) IN (SELECT ({_SUBJECT}, arg_max(run_id, scored_ns))"
            f" FROM internal.scores WHERE {_SUBJECT} IN {IDS} GROUP BY {_SUBJECT})"
        )
        cursor.rewrite("scores", "true AS newest", heirs, {"ids": as_list(bereft)})


def delete_traces(
    cursor: Cursor,
    trace_ids: Collection[str],
    sessions: Collection[str],
    within: Revisions | None = None,
) -> set[str]:
    """With what any run made of them, and of these sessions as wholes. Returns those runs.

    The sessions' labels are left to the caller. `within` holds all the traces' arrivals, and spares
    reading the rest of the store.
    """

    def theirs(revision: str) -> str:
        return OF_TRACES + (
            f" AND {revision} BETWEEN {within[0]} AND {within[1]}" if within else ""
        )

    runs = _delete_wholes(cursor, sessions) if sessions else set()
    query = f"SELECT DISTINCT run_id FROM internal.items WHERE {theirs('first_seen')}"
    runs.update(column(cursor, query, trace_ids))
    for table in _BY_FIRST_SEEN:
        delete(cursor, table, theirs("first_seen"), trace_ids)
    for table in _BY_REVISION:
        delete(cursor, table, theirs("revision"), trace_ids)
    for table in ("eval_calls", "labels"):
        delete(cursor, table, OF_TRACES, trace_ids)
    delete(cursor, "queue", f"key IN {IDS}", {*trace_ids, *sessions})
    quotations.out_of_queues(cursor, [*trace_ids, *(f"session:{key}" for key in sessions)])
    quotations.out_of_summaries(cursor, runs)
    return runs


def sessions_of(cursor: Cursor, trace_ids: Collection[str], where: str = "true") -> list[str]:
    """Their keys: a trace that is in no session stands for one."""
    keys = "SELECT DISTINCT coalesce(session_id, trace_id) FROM internal.traces"
    return column(cursor, f"{keys} WHERE {OF_TRACES} AND {where}", trace_ids)


def release(cursor: Cursor, trace_ids: Collection[str]) -> None:
    """Delete those that nothing else claims. A session with other turns keeps its labels."""
    released = _unclaimed(cursor, trace_ids)
    sessions = sessions_of(cursor, released)
    delete_traces(cursor, released, sessions)
    going_on = f"SELECT session_id FROM internal.traces WHERE session_id IN {IDS}"
    delete(cursor, "labels", f"{SESSION_LABELS} AND session_id NOT IN ({going_on})", sessions)


def _unclaimed(cursor: Cursor, trace_ids: Collection[str]) -> list[str]:
    """Those that were never sent to the collector, and that no stored run brought in a file."""
    brought = (
        "internal.items WHERE run_id IN"
        f" (SELECT run_id FROM internal.runs WHERE NOT live AND source <> '{_STORED}')"
    )
    return column(
        cursor,
        f"SELECT trace_id FROM internal.arrivals WHERE {OF_TRACES}"
        " GROUP BY trace_id HAVING NOT bool_or(live)"
        f" EXCEPT SELECT trace_id FROM {brought}"
        " EXCEPT SELECT trace_id FROM internal.traces WHERE coalesce(session_id, trace_id) IN"
        f" (SELECT item_id FROM {brought} AND {IS_SESSION})",
        trace_ids,
    )


def column(cursor: Cursor, query: str, ids: Collection[str]) -> list[Any]:
    return [value for (value,) in cursor.execute(query, {"ids": as_list(ids)}).fetchall()]


def delete(cursor: Cursor, table: str, where: str, ids: Collection[str]) -> None:
    if ids:
        parameters = {"ids": as_list(ids)}
        note_deletion(cursor, table, where, parameters)
        cursor.delete(table, where, parameters)


def _delete_wholes(cursor: Cursor, sessions: Collection[str]) -> set[str]:
    named = f"trace_id IS NULL AND item_id IN {IDS}"
    query = f"SELECT DISTINCT run_id FROM internal.items WHERE {named} AND {IS_SESSION}"
    runs = set(column(cursor, query, sessions))
    # A dataset's row may happen to have a session's id. A session's calls come before its item.
    of_no_row = (
        f"{named} AND (run_id, item_id) NOT IN (SELECT (run_id, item_id) FROM internal.items"
        f" WHERE {named} AND session_id IS DISTINCT FROM item_id)"
    )
    for table in ("eval_calls", "scores", "items"):
        delete(cursor, table, of_no_row, sessions)
    return runs
