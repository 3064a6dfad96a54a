"""One stored trace or session, with its scores, and what a short id stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from spanscore.errors import SpanscoreError
from spanscore.evals.runs.naming import runs_named
from spanscore.evals.wording import ambiguous
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.trace.span import Span
from spanscore.trace.trace import Trace


class StoredScore(NamedTuple):
    run_id: str
    pack: str
    pack_version: str
    stage: str
    item_id: str
    span_id: str | None
    outcome: str
    score: float | None
    label: str | None
    reason: str | None
    blamed_span_id: str | None
    skipped_for: str | None
    scored_at: datetime


@dataclass(frozen=True)
class TraceReport:
    trace: Trace
    scores: list[StoredScore]  # the newest of each pack and stage
    session_scores: list[StoredScore]  # likewise, of the session that it is a turn of

    def tree(self) -> Iterator[tuple[int, Span]]:
        """Every span with its depth, each followed by its children. The root comes first."""
        root = self.trace.root
        tops = [root, *(s for s in self.trace.spans if s.parent is None and s is not root)]
        pending = [(0, span) for span in reversed(tops)]
        while pending:
            depth, span = pending.pop()
            yield depth, span
            pending += [(depth + 1, child) for child in reversed(span.children)]


SCORE_COLUMNS = ", ".join(StoredScore._fields)


def find_trace(store: Store, trace_id: str) -> TraceReport | None:
    [stored] = store.read_some([trace_id.lower()])
    return report_of(store, Trace(stored.records)) if stored.records.spans else None


def report_of(store: Store, trace: Trace) -> TraceReport:
    own = _scores(store, "latest_scores WHERE trace_id", trace.trace_id)
    return TraceReport(trace, own, session_scores(store, trace.session_id))


def session_scores(store: Store, session_id: str | None) -> list[StoredScore]:
    return _scores(store, "scored_sessions WHERE session_id", session_id) if session_id else []


def _scores(store: Store, source: str, id_: str) -> list[StoredScore]:
    query = f"SELECT {SCORE_COLUMNS} FROM {source} = $id ORDER BY pack, scored_at, stage, span_id"
    return list(map(StoredScore._make, results.rows(store.query(query, {"id": id_}))))


@dataclass(frozen=True)
class SessionReport:
    session_id: str
    turns: list[dict[str, Any]]  # each trace's id, start_time, input and output
    scores: list[StoredScore]


def find_session(store: Store, session_id: str) -> SessionReport | None:
    turns = store.query(
        "SELECT trace_id, start_time, input, output FROM traces"
        " WHERE session_id = $id AND agent_span_count > 0 ORDER BY start_time, trace_id",
        {"id": session_id},
    )
    scores = session_scores(store, session_id)
    rows = [dict(zip(turns.column_names, row, strict=True)) for row in results.rows(turns)]
    return SessionReport(session_id, rows, scores) if rows else None


def resolve(store: Store, prefix: str) -> str:
    """The id of the one run or trace that starts so."""
    query = (
        "SELECT DISTINCT trace_id FROM spans WHERE starts_with(trace_id, $id) ORDER BY 1 LIMIT 4"
    )
    traces = store.query(query, {"id": prefix.strip().lower()})[0].to_pylist()
    found = [*runs_named(store, prefix), *traces]
    if not found:
        raise SpanscoreError(
            f"No trace or run has an id that starts with {prefix!r}, and no session has it. "
            'List some with: spanscore sql "select trace_id, input from traces limit 10"'
        )
    if len(found) > 1:
        raise SpanscoreError(ambiguous(prefix, found))
    return str(found[0])
