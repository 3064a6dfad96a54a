"""The format of a store: its tables, and migrations.

Tables live in the schema `internal`, and may change through a migration. Users query the views.

No table has an index, so memory stays flat as a store grows. Instead every commit of spans gets
the next `revision`, and derived rows carry the revision in which their trace was `first_seen`.
Both rise with the row number whatever senders' clocks say, so DuckDB's min-max pruning finds one
trace's rows without a scan.
"""

from duckdb import DuckDBPyConnection

from spanscore.errors import SpanscoreError
from spanscore.store.views import VIEWS

_CREATE_TABLES = """
CREATE TABLE internal.spans (
    revision BIGINT NOT NULL, trace_id TEXT NOT NULL, span_id TEXT NOT NULL, parent_span_id TEXT,
    name TEXT NOT NULL, kind TEXT, otel_kind TEXT NOT NULL, service TEXT,
    start_time TIMESTAMPTZ, start_ns UBIGINT NOT NULL, end_ns UBIGINT NOT NULL,
    status TEXT NOT NULL, status_message TEXT,
    attributes JSON USING COMPRESSION zstd, events JSON USING COMPRESSION zstd, links JSON,
    resource JSON, scope JSON, resource_schema_url TEXT, trace_state TEXT, flags UINTEGER,
    dropped_attributes_count UINTEGER, dropped_events_count UINTEGER, dropped_links_count UINTEGER
);
CREATE TABLE internal.logs (
    revision BIGINT NOT NULL, position INTEGER NOT NULL, trace_id TEXT, span_id TEXT,
    time TIMESTAMPTZ, time_ns UBIGINT NOT NULL, observed_ns UBIGINT NOT NULL, event_name TEXT,
    severity_number INTEGER, severity_text TEXT, service TEXT,
    body JSON USING COMPRESSION zstd, attributes JSON USING COMPRESSION zstd,
    resource JSON, scope JSON, resource_schema_url TEXT, flags UINTEGER,
    dropped_attributes_count UINTEGER
);
-- One row for each commit that changed a trace, or that had logs of none: their trace_id is ''.
CREATE TABLE internal.arrivals (
    trace_id TEXT NOT NULL, revision BIGINT NOT NULL, size BIGINT NOT NULL,
    rooted BOOLEAN NOT NULL, live BOOLEAN NOT NULL, arrived_at DOUBLE NOT NULL
);
-- What is still to score. Rows come with the spans and go with the scores, in one transaction.
-- A key is a trace's id or, in a lane of sessions, a session's.
CREATE TABLE internal.queue (
    lane TEXT NOT NULL, key TEXT NOT NULL, revision BIGINT NOT NULL,
    rooted BOOLEAN NOT NULL, arrived_at DOUBLE NOT NULL
);
CREATE TABLE internal.traces (
    first_seen BIGINT NOT NULL, trace_id TEXT NOT NULL, root_span_id TEXT NOT NULL,
    service TEXT, environment TEXT, version TEXT, name TEXT,
    start_time TIMESTAMPTZ, start_ns UBIGINT, duration_ms DOUBLE,
    span_count BIGINT, agent_span_count BIGINT,
    input TEXT USING COMPRESSION zstd, output TEXT USING COMPRESSION zstd,
    session_id TEXT, user_id TEXT, llm_call_count BIGINT, answered BOOLEAN, tool_call_count BIGINT,
    input_tokens BIGINT, output_tokens BIGINT, cost_usd DOUBLE,
    error BOOLEAN, complete BOOLEAN, truncated BOOLEAN, content_gap TEXT, extractor_version INTEGER,
    verdict TEXT, tallies TEXT  -- its newest scores, summed up by each write that changes them
);
CREATE TABLE internal.tool_calls (
    first_seen BIGINT NOT NULL, trace_id TEXT NOT NULL, span_id TEXT NOT NULL, position INTEGER,
    name TEXT, arguments JSON USING COMPRESSION zstd, result TEXT USING COMPRESSION zstd,
    error BOOLEAN, duration_ms DOUBLE
);
CREATE TABLE internal.llm_calls (
    first_seen BIGINT NOT NULL, trace_id TEXT NOT NULL, span_id TEXT NOT NULL, position INTEGER,
    model TEXT, provider TEXT, input_tokens BIGINT, output_tokens BIGINT,
    cache_read_tokens BIGINT, cache_write_tokens BIGINT, cost_usd DOUBLE,
    finish_reason TEXT, error BOOLEAN, duration_ms DOUBLE
);
CREATE TABLE internal.runs (
    run_id TEXT NOT NULL, pack TEXT NOT NULL, pack_version TEXT, live BOOLEAN NOT NULL,
    pack_fingerprint TEXT, pack_text TEXT, source TEXT,
    started_ns UBIGINT, finished_ns UBIGINT, summary JSON, request JSON, manifest JSON,
    campaign_id TEXT, variant JSON, rerun_of TEXT, tasks JSON, judges JSON
);
CREATE TABLE internal.campaigns (
    campaign_id TEXT NOT NULL, pack TEXT NOT NULL, started_ns UBIGINT NOT NULL, finished_ns UBIGINT,
    request JSON, cells JSON NOT NULL
);
CREATE TABLE internal.saved (
    kind TEXT NOT NULL, key TEXT NOT NULL, value JSON NOT NULL, saved_ns UBIGINT NOT NULL
);
CREATE TABLE internal.items (
    first_seen BIGINT, run_id TEXT NOT NULL, item_id TEXT NOT NULL, repeat INTEGER NOT NULL,
    trace_id TEXT, session_id TEXT,
    input TEXT USING COMPRESSION zstd, output TEXT USING COMPRESSION zstd,
    expected_output TEXT, metadata JSON, prompt TEXT USING COMPRESSION zstd, prompt_source TEXT,
    duration_ms DOUBLE, cost_usd DOUBLE, input_tokens BIGINT, output_tokens BIGINT
);
-- `newest` is kept up by each write, so that no view has to rank the whole history. `revision` is
-- that of the commit which wrote the score.
CREATE TABLE internal.scores (
    first_seen BIGINT, revision BIGINT, newest BOOLEAN NOT NULL,
    run_id TEXT NOT NULL, pack TEXT NOT NULL, pack_version TEXT, stage TEXT NOT NULL,
    item_id TEXT NOT NULL, repeat INTEGER NOT NULL, trace_id TEXT, span_id TEXT, session_id TEXT,
    outcome TEXT NOT NULL, score DOUBLE, label TEXT, reason TEXT, blamed_span_id TEXT,
    skipped_for TEXT, details JSON, scored_ns UBIGINT NOT NULL, scored_at TIMESTAMPTZ
);
CREATE TABLE internal.labels (
    subject TEXT NOT NULL, item_id TEXT NOT NULL, trace_id TEXT, session_id TEXT,
    task TEXT NOT NULL, rater TEXT NOT NULL, source TEXT NOT NULL,
    value JSON NOT NULL, passed BOOLEAN, note TEXT,
    chosen_by TEXT NOT NULL, queue TEXT NOT NULL, run_id TEXT, condition TEXT,
    stratum TEXT, stratum_size BIGINT, drawn_until_ns UBIGINT, labelled_ns UBIGINT NOT NULL
);
CREATE TABLE internal.alerts (
    alert_id TEXT NOT NULL, pack TEXT NOT NULL, name TEXT NOT NULL, type TEXT NOT NULL,
    service TEXT, environment TEXT, message TEXT NOT NULL, details JSON NOT NULL,
    since_ns UBIGINT NOT NULL, fired_ns UBIGINT NOT NULL, resolved_ns UBIGINT, resolution TEXT
);
-- What each alert rule has counted, so that a rescored trace does not count again.
CREATE TABLE internal.counted (digest BIGINT NOT NULL, time_ns UBIGINT NOT NULL);
CREATE TABLE internal.eval_calls (
    run_id TEXT NOT NULL, stage TEXT NOT NULL, item_id TEXT NOT NULL, trace_id TEXT, span_id TEXT,
    repeat INTEGER NOT NULL, model TEXT NOT NULL, reported_model TEXT, endpoint TEXT NOT NULL,
    messages JSON USING COMPRESSION zstd, settings JSON, reply TEXT USING COMPRESSION zstd,
    finish_reason TEXT, error TEXT, input_tokens BIGINT, output_tokens BIGINT, cost_usd DOUBLE,
    latency_ms DOUBLE, cached BOOLEAN NOT NULL, cache_key TEXT NOT NULL,
    started_ns UBIGINT NOT NULL, time TIMESTAMPTZ
);
-- Digests of the ids that were deleted in the last day, for `latecomers`.
CREATE TABLE internal.erased (
    digest TEXT NOT NULL, revision BIGINT NOT NULL, erased_ns UBIGINT NOT NULL
);
"""

# Format N is the first N of these. Never edit one that has been released: add another.
MIGRATIONS = (_CREATE_TABLES,)


def migrate(cursor: DuckDBPyConnection, name: str) -> None:
    """Bring a store to the current format, all at once or not at all."""
    version = _format_of(cursor, name)
    insist_on_known(name, version)
    if version < len(MIGRATIONS):
        _apply(cursor, version, len(MIGRATIONS))


def create(cursor: DuckDBPyConnection, name: str, version: int) -> None:
    """Make an empty store of a format that may be an earlier one."""
    insist_on_known(name, version)
    _apply(cursor, 0, version)


def insist_on_known(name: str, version: int) -> None:
    if version > len(MIGRATIONS):
        raise SpanscoreError(
            f"{name} has format {version}, from a newer spanscore; this one reads up to format "
            f"{len(MIGRATIONS)}. Upgrade spanscore, or name another store with --db."
        )


def _apply(cursor: DuckDBPyConnection, start: int, version: int) -> None:
    cursor.execute("BEGIN")
    cursor.execute("CREATE SCHEMA IF NOT EXISTS internal")
    for migration in MIGRATIONS[start:version]:
        cursor.execute(migration)
    for view, query in VIEWS.items() if version == len(MIGRATIONS) else ():
        cursor.execute(f"CREATE OR REPLACE VIEW {view} AS {query}")
    cursor.execute(f"CREATE OR REPLACE TABLE internal.format AS SELECT {version} AS version")
    cursor.execute("COMMIT")


def _format_of(cursor: DuckDBPyConnection, name: str) -> int:
    tables = cursor.execute(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'store'"
    ).fetchall()
    if ("internal", "format") in tables:
        return int(cursor.execute("SELECT version FROM internal.format").fetchall()[0][0])
    if tables:
        raise SpanscoreError(f"{name} is another program's database. Name a new file with --db.")
    return 0
