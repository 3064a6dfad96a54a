"""A pack's SQL. It sees traces' own rows, so it means the same live, on a file and on history."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from spanscore.evals import rows
from spanscore.store import results, scratch
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace

T = TypeVar("T")

_ROWS: dict[str, Callable[[Trace], Sequence[Any]]] = {
    "traces": lambda trace: [rows.trace_row(trace)],
    "spans": lambda trace: trace._records.spans,
    "logs": lambda trace: trace._records.logs,
    "tool_calls": rows.tool_call_rows,
    "llm_calls": rows.llm_call_rows,
}


def query(traces: Sequence[Trace], text: str, parameters: dict[str, Any] | None = None) -> pa.Table:
    return scratch.query(text, lambda table: _rows(traces, table), parameters)


def matching_traces(traces: Sequence[Trace], where: str) -> set[str]:
    return {id_ for (id_,) in _matching(traces, _select("trace_id FROM traces", where), _rows)}


def matching_spans(traces: Sequence[Trace], where: str) -> set[tuple[str, ...]]:
    return _matching(traces, _select("trace_id, span_id FROM spans", where), _rows)


def matching_sessions(sessions: Sequence[Session], where: str) -> set[str]:
    text = _select("session_id FROM sessions", where)
    return {id_ for (id_,) in _matching(sessions, text, _session_rows)}


def check_condition(where: str, level: str) -> None:
    table = {"span": "spans", "session": "sessions"}.get(level, "traces")
    query([], _select(f"1 FROM {table}", where))


def _matching(
    subjects: Sequence[T], text: str, rows_of: Callable[[Sequence[T], str], list[Any]]
) -> set[tuple[str, ...]]:
    # A subquery must not see the neighbours that a trace happens to be scored with.
    alone = len(subjects) > 1 and len(scratch.tables_read(text)) > 1
    return {
        tuple(row)
        for group in ([[one] for one in subjects] if alone else [subjects])
        for row in results.rows(scratch.query(text, partial(rows_of, group)))
    }


def _session_rows(sessions: Sequence[Session], table: str) -> list[Any]:
    # A trace that is in no session is tested as if it were one.
    return [
        row._replace(session_id=session.session_id) if table == "traces" else row
        for session in sessions
        for row in _rows(session.traces, table)
    ]


def _rows(traces: Sequence[Trace], table: str) -> list[Any]:
    return [row for trace in traces for row in _ROWS[table](trace)]


def _select(source: str, where: str) -> str:
    # The line break ends a comment that the condition may finish with.
    return f"SELECT {source} WHERE ({where}\n)"
