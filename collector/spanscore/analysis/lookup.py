"""One stored trace or run, with its scores."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from spanscore.errors import SpanscoreError
from spanscore.evals.gates.verdict import Verdict
from spanscore.evals.labels import correction
from spanscore.evals.run import Run
from spanscore.evals.runs.naming import runs_named
from spanscore.evals.totals import OVERALL_SQL, Totals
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


_SCORE_COLUMNS = ", ".join(StoredScore._fields)


def find_trace(store: Store, trace_id: str) -> TraceReport | None:
    [stored] = store.read_some([trace_id.lower()])
    return report_of(store, Trace(stored.records)) if stored.records.spans else None


def report_of(store: Store, trace: Trace) -> TraceReport:
    own = _scores(store, "latest_scores WHERE trace_id", trace.trace_id)
    return TraceReport(trace, own, session_scores(store, trace.session_id))


def session_scores(store: Store, session_id: str | None) -> list[StoredScore]:
    return _scores(store, "scored_sessions WHERE session_id", session_id) if session_id else []


def _scores(store: Store, source: str, id_: str) -> list[StoredScore]:
    query = f"SELECT {_SCORE_COLUMNS} FROM {source} = $id ORDER BY pack, scored_at, stage, span_id"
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


@dataclass(frozen=True)
class RunReport:
    summary: dict[str, Any]  # as `run --json` prints it
    problems: list[StoredScore]  # the first few failures and errors of each stage
    skips: list[tuple[str, int, str]]  # each stage's commonest want of evidence, and how common
    finished: bool


def find_run(store: Store, run_id: str, *, problems_per_stage: int = 5) -> RunReport | None:
    of_run = {"id": run_id, "few": problems_per_stage}
    runs = store.query("FROM runs WHERE run_id = $id", of_run).to_pylist()
    if not runs:
        return None
    problems = store.query(
        f"SELECT {_SCORE_COLUMNS} FROM scores WHERE run_id = $id AND outcome IN ('failed', 'error')"
        " QUALIFY row_number() OVER (PARTITION BY stage, outcome ORDER BY scored_at) <= $few"
        " ORDER BY outcome, stage, scored_at",
        of_run,
    )
    skips = store.query(
        "SELECT stage, count(*) AS skips, reason FROM scores"
        " WHERE run_id = $id AND skipped_for IN ('evidence', 'cap') GROUP BY stage, reason"
        " QUALIFY row_number() OVER (PARTITION BY stage ORDER BY skips DESC, reason) = 1"
        " ORDER BY min(scored_at)",
        of_run,
    )
    stored = runs[0]["summary"]
    summary = json.loads(stored) if stored else _so_far(store, runs[0]).to_dict()
    return RunReport(
        summary | {"corrected": correction.of_run(store, run_id)},  # labels mostly come later
        problems=[StoredScore(**row) for row in problems.to_pylist()],
        skips=list(map(tuple, results.rows(skips))),
        finished=bool(stored),
    )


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


def _so_far(store: Store, run: dict[str, Any]) -> Run:
    """The totals of a run that is live, or was cut short."""
    of_run = {"id": run["run_id"]}
    items = store.query(
        f"SELECT outcome, count(*) FROM (SELECT {OVERALL_SQL} AS outcome FROM scores"
        " WHERE run_id = $id GROUP BY item_id, repeat) GROUP BY outcome",
        of_run,
    )
    stages = store.query(
        "SELECT stage, histogram(outcome), avg(score), quantile_cont(score, 0.1),"
        " quantile_cont(score, 0.9) FROM scores WHERE run_id = $id"
        " GROUP BY stage ORDER BY min(scored_at), stage",
        of_run,
    )
    return Run(
        run_id=run["run_id"],
        pack=run["pack"],
        pack_version=run["pack_version"],
        totals=Totals.of(Counter(dict(map(tuple, results.rows(items))))),
        stages={
            stage: replace(Totals.of(Counter(dict(outcomes))), mean=mean, p10=p10, p90=p90)
            for stage, outcomes, mean, p10, p90 in results.rows(stages)
        },
        gate=Verdict(None, ["The run is live." if run["live"] else "The run has not finished."]),
        manifest=json.loads(run["manifest"] or "null"),
    )
