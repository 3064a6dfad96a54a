"""The names that every panel can read: the store's views, cut to the range and the filters."""

import re
from collections.abc import Mapping

from spanscore.store.views import OF_INTEREST

FILTERS = ("service", "environment", "version")

FILTERED = " AND ".join(f"(${name}::TEXT IS NULL OR {name} = ${name}::TEXT)" for name in FILTERS)
_SHOWN = f"start_time >= $start AND start_time < $end AND {FILTERED} AND {OF_INTEREST}"
_COUNTS = {"passed": "passed", "failed": "failed", "skipped": "skipped", "errors": "error"}
_EACH = ", ".join(f"(outcome = '{outcome}')::INT AS {name}" for name, outcome in _COUNTS.items())
_SUMS = ", ".join(f"count_if(outcome = '{one}')::INT AS {name}" for name, one in _COUNTS.items())
_OF = f"pack, stage, start_time, {', '.join(FILTERS)}"
# Grouping by trace takes four times as long, so only the stages that need it are grouped.
_SEVERAL = """(SELECT DISTINCT pack, stage FROM scores WHERE span_id IS NOT NULL OR repeat > 0)
    USING (pack, stage)"""
_INTAKE = """[{"time": "TIMESTAMPTZ", "seconds": "DOUBLE", "spans": "BIGINT", "logs": "BIGINT",
    "rejected": "BIGINT", "refused": "BIGINT", "backlog": "BIGINT"}]"""
_CORRECTIONS = """[{"pack": "TEXT", "stage": "TEXT", "task": "TEXT", "items": "BIGINT",
    "judge_rate": "DOUBLE", "rate": "DOUBLE", "ci95": "DOUBLE[]", "labels": "BIGINT",
    "labelled_by": "TEXT", "more_to_halve": "BIGINT", "until": "TIMESTAMPTZ"}]"""
_SCORE = "run_id, item_id, repeat, pack, stage, outcome, details, scored_at, start_time"
SCORES_OF_ALL = f"SELECT {_SCORE} FROM shown_scores UNION ALL SELECT {_SCORE} FROM shown_sessions"

_QUERIES = {
    "shown_traces": f"FROM traces WHERE {_SHOWN}",
    "shown_scores": f"FROM latest_scores WHERE {_SHOWN}",
    "shown_sessions": f"""
        FROM scored_sessions WHERE {FILTERED} AND start_time < $end
        AND start_time + to_milliseconds(coalesce(duration_ms, 0)) >= $start""",
    "shown_verdicts": """
        SELECT t.*, ['failed', 'error', 'passed', 'skipped'][v.worst] AS outcome
        FROM shown_traces t LEFT JOIN (
            SELECT trace_id, min(CASE outcome
                WHEN 'passed' THEN 3 WHEN 'skipped' THEN 4 WHEN 'failed' THEN 1 ELSE 2 END) AS worst
            FROM internal.scores WHERE newest GROUP BY trace_id
        ) v USING (trace_id)""",
    "shown_tallies": f"""
        SELECT {_OF}, {_EACH} FROM shown_scores ANTI JOIN {_SEVERAL}
        UNION ALL SELECT {_OF}, {_SUMS} FROM shown_scores SEMI JOIN {_SEVERAL}
            GROUP BY trace_id, {_OF}
        UNION ALL SELECT {_OF}, {_SUMS} FROM shown_sessions GROUP BY session_id, {_OF}""",
    "shown_corrections": f"""
        SELECT unnest(from_json($corrections::TEXT, '{_CORRECTIONS}'), max_depth := 2)""",
    "shown_intake": f"SELECT unnest(from_json($intake::TEXT, '{_INTAKE}'), recursive := true)",
}
# On one line, so that DuckDB's errors give the line numbers of the query as it was typed.
RELATIONS = {name: " ".join(query.split()) for name, query in _QUERIES.items()}


def expanded(query: str) -> str:
    """The query, with the relations that it reads. Each use is planned for its own columns."""
    return _prefixed(RELATIONS, query, "{} AS NOT MATERIALIZED ({})")


def with_queries(shared: Mapping[str, str], query: str) -> str:
    """The query, with those of its dashboard's named queries that it reads."""
    return _prefixed(shared, query, "{} AS (\n{}\n)")


def takes(query: str, *parameters: str) -> bool:
    return any(re.search(rf"\${name}\b", expanded(query)) for name in parameters)


def _prefixed(named: Mapping[str, str], query: str, form: str) -> str:
    needed: list[str] = []
    for name in reversed(list(named)):  # one may read those before it
        if re.search(rf"\b{re.escape(name)}\b", " ".join([query, *needed]), re.IGNORECASE):
            needed.insert(0, form.format(name, _bare(named[name])))
    return f"WITH {', '.join(needed)} FROM ({_bare(query)}\n)" if needed else query


def _bare(query: str) -> str:
    """Without the semicolon at its end, which may have a comment after it."""
    before, semicolon, after = query.rpartition(";")
    is_last = all(line.lstrip()[:2] in ("", "--") for line in after.splitlines())
    return before if semicolon and is_last and "'" not in after else query
