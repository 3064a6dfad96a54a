"""The names that every panel can read: the store's views, cut to the range and the filters."""

import re
from collections.abc import Mapping

from spanscore.store.verdicts import COUNTED_AS
from spanscore.store.views import LATEST_SCORES, OF_INTEREST, TRACE_COLUMNS

FILTERS = ("service", "environment", "version")

FILTERED = " AND ".join(f"(${name}::TEXT IS NULL OR {name} = ${name}::TEXT)" for name in FILTERS)
_SHOWN = f"start_time >= $start AND start_time < $end AND {FILTERED} AND {OF_INTEREST}"
_TRACES = f"internal.traces t WHERE {_SHOWN}"
# As time_bucket gives it, in a third of the time. It holds for no time before the range.
_BUCKET = """make_timestamptz(epoch_us(start_time)
    - (epoch_us(start_time) - epoch_us(time_bucket($bucket::INTERVAL, $start::TIMESTAMPTZ)))
    % epoch_us($bucket::INTERVAL)) AS bucket"""
_OF = ", ".join(FILTERS)
_TALLY = f"pack, stage, {_OF}, {', '.join(COUNTED_AS)}"
_COUNTS = ", ".join(f"tally[{at}]::INT AS {name}" for at, name in enumerate(COUNTED_AS, 3))
_SUMS = ", ".join(f"count_if(outcome = '{one}')::INT AS {name}" for name, one in COUNTED_AS.items())
_OF_SESSIONS = f"""SELECT pack, stage, start_time, {_OF}, {_SUMS} FROM shown_sessions
    GROUP BY session_id, pack, stage, start_time, {_OF}"""
_INTAKE = """[{"time": "TIMESTAMPTZ", "seconds": "DOUBLE", "spans": "BIGINT", "logs": "BIGINT",
    "rejected": "BIGINT", "refused": "BIGINT", "backlog": "BIGINT"}]"""
_CORRECTIONS = """[{"pack": "TEXT", "stage": "TEXT", "task": "TEXT", "items": "BIGINT",
    "judge_rate": "DOUBLE", "rate": "DOUBLE", "ci95": "DOUBLE[]", "labels": "BIGINT",
    "labelled_by": "TEXT", "more_to_halve": "BIGINT", "until": "TIMESTAMPTZ"}]"""
_SCORE = "run_id, item_id, repeat, pack, stage, outcome, details, scored_at, start_time"
SCORES_OF_ALL = f"SELECT {_SCORE} FROM shown_scores UNION ALL SELECT {_SCORE} FROM shown_sessions"


def _by_stage(traces: str) -> str:
    """These rows, once for each stage in their `tallies`."""
    return f"""(SELECT *, tally[1] AS pack, tally[2] AS stage, {_COUNTS} FROM (
        SELECT *, unnest(from_json(tallies, '[["TEXT"]]')) AS tally FROM ({traces})))"""


def _calls(table: str) -> str:
    """Joining on `first_seen` too spares reading the calls from outside the range."""
    return f"""SELECT c.* EXCLUDE (first_seen), start_time, {_BUCKET}
        FROM internal.{table} c JOIN internal.traces USING (first_seen, trace_id)
        WHERE c.first_seen >= $first_seen AND {_SHOWN}"""


_ALIKE = f"""SELECT tallies, {_OF}, count(*) AS traces, min(start_time) AS since
    FROM {_TRACES} GROUP BY ALL"""
_QUERIES = {
    "shown_traces": f"SELECT {TRACE_COLUMNS}, {_BUCKET} FROM {_TRACES}",
    "shown_verdicts": f"SELECT {TRACE_COLUMNS}, {_BUCKET}, verdict AS outcome FROM {_TRACES}",
    "shown_scores": f"{LATEST_SCORES} WHERE c.first_seen >= $first_seen AND {_SHOWN}",
    "shown_tool_calls": _calls("tool_calls"),
    "shown_llm_calls": _calls("llm_calls"),
    "shown_sessions": f"""
        FROM scored_sessions WHERE $has_sessions AND {FILTERED} AND start_time < $end
        AND start_time + to_milliseconds(coalesce(duration_ms, 0)) >= $start""",
    "shown_tallies": f"""
        SELECT pack, stage, start_time, {_OF}, {", ".join(COUNTED_AS)} FROM internal.traces
        JOIN {_by_stage(f"SELECT DISTINCT tallies FROM {_TRACES}")} USING (tallies) WHERE {_SHOWN}
        UNION ALL {_OF_SESSIONS}""",
    "shown_stages": f"""
        SELECT {_TALLY}, sum(traces)::BIGINT AS traces, min(since) AS since FROM (
            SELECT {_TALLY}, traces, since FROM {_by_stage(_ALIKE)}
            UNION ALL SELECT {_TALLY}, 1, start_time FROM ({_OF_SESSIONS})
        ) GROUP BY ALL""",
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
