"""The public SQL names. A store gets them afresh with each migration."""


def timestamp(nanoseconds: str) -> str:
    """SQL for the time that an expression in nanoseconds stands for. OTLP's 0 is "unknown"."""
    return f"make_timestamptz((nullif({nanoseconds}, 0) // 1000)::BIGINT)"


# The traces that pages show by default: no health check, unless a stage did not skip it.
# It is a condition on `internal.traces`.
OF_INTEREST = "(agent_span_count > 0 OR coalesce(verdict <> 'skipped', false))"

_SPAN = f"""
    s.trace_id, s.span_id, s.parent_span_id, s.name, s.kind, s.otel_kind, s.service,
    s.start_time, {timestamp("s.end_ns")} AS end_time,
    CASE WHEN s.start_ns BETWEEN 1 AND s.end_ns THEN (s.end_ns - s.start_ns) / 1e6 END
        AS duration_ms,
    s.status, s.status_message, s.attributes, s.events, s.links, s.resource, s.scope,
    s.start_ns AS start_time_unix_nano, s.end_ns AS end_time_unix_nano, s.trace_state, s.flags,
    s.dropped_attributes_count, s.dropped_events_count, s.dropped_links_count"""
TRACE_COLUMNS = "t.* EXCLUDE (first_seen, start_ns, answered, verdict, tallies)"
_VERDICT = """c.outcome, c.score, c.label, c.reason, c.blamed_span_id, c.skipped_for, c.details,
    c.scored_at"""
_SCORE = f"c.run_id, c.pack, c.pack_version, c.stage, c.item_id, c.repeat, {_VERDICT}"
_NEWEST = """
    internal.traces t JOIN internal.scores c
    ON c.first_seen = t.first_seen AND c.trace_id = t.trace_id AND c.newest"""
LATEST_SCORES = f"SELECT {TRACE_COLUMNS}, c.span_id, {_SCORE} FROM {_NEWEST}"
_TURN = "FILTER (agent_span_count > 0)"
_FIRST, _LAST = "ORDER BY start_ns, trace_id", "ORDER BY start_ns DESC, trace_id DESC"
_FIRST_TURN = "ORDER BY agent_span_count = 0, start_ns, trace_id"
_END = "start_ns + round(coalesce(duration_ms, 0) * 1e6)::HUGEINT"


def _known_total(column: str, type_: str) -> str:
    """Unknown if any trace that a model answered lacks its part."""
    lacking = f"bool_or(answered AND {column} IS NULL)"
    return f"if({lacking}, NULL, try_cast(sum({column}) AS {type_})) AS {column}"


_OF_SESSION = "c.trace_id IS NULL AND c.newest"
_SESSIONS = f"""
    SELECT session_id, any_value(user_id {_FIRST}) AS user_id,
        any_value(service {_FIRST_TURN}) AS service,
        any_value(environment {_FIRST_TURN}) AS environment,
        any_value(version {_FIRST_TURN}) AS version,
        min(start_time) AS start_time,
        ((max({_END}) - min(nullif(start_ns, 0))) / 1e6)::DOUBLE AS duration_ms,
        count(*) AS trace_count, count(*) {_TURN} AS turn_count,
        first(input {_FIRST}) {_TURN} AS input, first(output {_LAST}) {_TURN} AS output,
        sum(llm_call_count)::BIGINT AS llm_call_count,
        sum(tool_call_count)::BIGINT AS tool_call_count,
        {_known_total("input_tokens", "BIGINT")}, {_known_total("output_tokens", "BIGINT")},
        {_known_total("cost_usd", "DOUBLE")},
        bool_or(error) AS error, bool_and(complete) AS complete, bool_or(truncated) AS truncated
    FROM internal.traces WHERE session_id {{}} GROUP BY session_id"""
_SCORED_SESSIONS = _SESSIONS.format(
    f"IN (SELECT session_id FROM internal.scores c WHERE {_OF_SESSION})"
)

# What a label is about, whichever run or judge saw it. A row goes by what a judge would be shown.
_SUBJECT = """CASE
    WHEN trace_id IS NOT NULL THEN if(starts_with(item_id, trace_id || ':'), item_id, trace_id)
    WHEN item_id = session_id THEN 'session:' || session_id
    ELSE 'row:' || md5(concat_ws(chr(0), coalesce(input, ''), coalesce(output, ''),
        coalesce(expected_output, ''), metadata ->> 'context', metadata ->> 'documents',
        if(input IS NULL OR output IS NULL, metadata::TEXT, NULL))) END"""


def spans_in(table: str) -> str:
    return f"SELECT {_SPAN} FROM {table} s"


def logs_in(table: str) -> str:
    return f"""
        SELECT trace_id, span_id, time, event_name, body, attributes,
            severity_number, severity_text, service, resource, scope
        FROM {table}"""


VIEWS = {
    "spans": spans_in("internal.spans"),
    "logs": logs_in("internal.logs"),
    "traces": f"SELECT {TRACE_COLUMNS} FROM internal.traces t",
    "tool_calls": "SELECT * EXCLUDE (first_seen) FROM internal.tool_calls",
    "llm_calls": "SELECT * EXCLUDE (first_seen) FROM internal.llm_calls",
    "sessions": _SESSIONS.format("IS NOT NULL"),
    "runs": f"""
        SELECT run_id, pack, pack_version, live, source, {timestamp("started_ns")} AS started_at,
            {timestamp("finished_ns")} AS finished_at, summary, request,
            pack_fingerprint, pack_text, manifest, campaign_id, variant, rerun_of, tasks,
            judges
        FROM internal.runs""",
    "campaigns": f"""
        SELECT campaign_id, pack, {timestamp("started_ns")} AS started_at,
            {timestamp("finished_ns")} AS finished_at, request, cells
        FROM internal.campaigns""",
    "items": f"SELECT * EXCLUDE (first_seen), {_SUBJECT} AS subject FROM internal.items",
    "labels": f"""
        SELECT subject, item_id, trace_id, session_id, task, rater, source, value ->> '$' AS label,
            value, passed, note, chosen_by, nullif(queue, '') AS queue, run_id, condition,
            stratum, stratum_size, {timestamp("drawn_until_ns")} AS drawn_until,
            {timestamp("labelled_ns")} AS labelled_at
        FROM internal.labels""",
    "alerts": f"""
        SELECT * EXCLUDE (since_ns, fired_ns, resolved_ns), {timestamp("since_ns")} AS since,
            {timestamp("fired_ns")} AS fired_at, {timestamp("resolved_ns")} AS resolved_at
        FROM internal.alerts""",
    "scores": f"""
        SELECT run_id, pack, pack_version, stage, item_id, repeat, trace_id, span_id, session_id,
            {_VERDICT}
        FROM internal.scores c""",
    "eval_calls": "SELECT * EXCLUDE (started_ns) FROM internal.eval_calls",
    "latest_scores": LATEST_SCORES,
    "scored_traces": f"SELECT {TRACE_COLUMNS}, {_SCORE} FROM {_NEWEST} WHERE c.span_id IS NULL",
    "scored_spans": f"""
        SELECT {_SPAN}, c.session_id, {_SCORE} FROM {_NEWEST} JOIN internal.spans s
        ON s.trace_id = t.trace_id AND s.span_id = coalesce(c.span_id, t.root_span_id)""",
    "scored_sessions": f"""
        SELECT s.*, c.span_id, {_SCORE} FROM ({_SCORED_SESSIONS}) s JOIN internal.scores c
        ON c.session_id = s.session_id AND {_OF_SESSION}""",
}
