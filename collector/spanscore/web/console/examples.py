"""Queries to start from. Those on `shown_` names follow a dashboard's range and filters."""

EXAMPLES = {
    "The latest traces": """\
SELECT trace_id, start_time, service, input, output, duration_ms
FROM traces ORDER BY start_time DESC LIMIT 20""",
    "The latest failures": """\
SELECT trace_id, blamed_span_id AS span_id, stage, reason
FROM latest_scores WHERE outcome = 'failed'
ORDER BY start_time DESC LIMIT 20""",
    "Pass rate by stage": """\
SELECT stage AS name, passed, failed, skipped, errors, count(*) AS traces
FROM shown_tallies GROUP BY ALL ORDER BY ALL""",
    "The tools that fail most": """\
SELECT name, count_if(error) AS failures
FROM shown_tool_calls
GROUP BY name ORDER BY failures DESC LIMIT 10""",
    "Traces over time, by service": """\
SELECT time_bucket($bucket::INTERVAL, start_time) AS time,
  service AS series, count(*) AS traces
FROM shown_traces GROUP BY ALL ORDER BY ALL""",
    "Tokens and cost by model": """\
SELECT model, count(*) AS calls, sum(input_tokens) AS input_tokens,
  sum(output_tokens) AS output_tokens, sum(cost_usd) AS cost_usd
FROM llm_calls GROUP BY model ORDER BY calls DESC""",
    "The slowest spans": """\
SELECT trace_id, span_id, name, kind, duration_ms
FROM spans WHERE parent_span_id IS NOT NULL
ORDER BY duration_ms DESC LIMIT 20""",
    "The attributes that spans carry": """\
SELECT key, count(*) AS spans
FROM (SELECT unnest(json_keys(attributes)) AS key FROM (FROM spans LIMIT 10000))
GROUP BY key ORDER BY spans DESC, key LIMIT 50""",
}
