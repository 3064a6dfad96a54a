"""Sessions, a page at a time, and the turns of one."""

from typing import Any

from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store, among, as_list


def latest_sessions(store: Store, start: int, limit: int) -> list[dict[str, Any]]:
    """By their last turn. Each has the columns of `sessions`, and the worst `outcome` in it."""
    ids = store.query(
        "SELECT session_id FROM traces WHERE session_id IS NOT NULL AND agent_span_count > 0"
        f" GROUP BY 1 ORDER BY max(start_time) DESC, 1 LIMIT {limit:d} OFFSET {start:d}"
    )[0].to_pylist()
    # Unlike a subquery, a plain condition is applied before the view adds up every session.
    these = "list_contains(from_json($ids, '[\"TEXT\"]'), session_id)"
    table = store.query(
        "SELECT s.* REPLACE (left(input, 300) AS input, left(output, 300) AS output), outcome"
        f" FROM (FROM sessions WHERE {these}) s LEFT JOIN ("
        f"SELECT session_id, {OVERALL_SQL} AS outcome FROM internal.scores"
        f" WHERE newest AND session_id IN {among('ids')} GROUP BY 1) USING (session_id)",
        {"ids": as_list(ids)},
    )
    return sorted(table.to_pylist(), key=lambda row: ids.index(row["session_id"]))


def session_totals(store: Store, session_id: str) -> dict[str, Any] | None:
    query = "SELECT * EXCLUDE (input, output) FROM sessions WHERE session_id = $id"
    return next(iter(store.query(query, {"id": session_id}).to_pylist()), None)


def turns_of(store: Store, session_id: str, start: int, limit: int) -> list[dict[str, Any]]:
    """Each has `trace_id`, `input` and `output`."""
    table = store.query(
        "SELECT trace_id, input, output FROM traces WHERE session_id = $id AND agent_span_count > 0"
        f" ORDER BY start_time, trace_id LIMIT {limit:d} OFFSET {start:d}",
        {"id": session_id},
    )
    return list(table.to_pylist())


def traces_of_spans(store: Store, session_id: str, span_ids: list[str]) -> dict[str, str]:
    """The turn that each of these spans is in."""
    if not span_ids:
        return {}
    table = store.query(
        f"SELECT span_id, trace_id FROM spans WHERE span_id IN {among('spans')}"
        " AND trace_id IN (SELECT trace_id FROM traces WHERE session_id = $id)",
        {"id": session_id, "spans": as_list(span_ids)},
    )
    return {row["span_id"]: row["trace_id"] for row in table.to_pylist()}
