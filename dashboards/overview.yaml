title: Overview

panels:
  - title: Totals
    type: figures
    width: full
    units: {Median latency: ms, 95th percentile: ms, Cost: usd}
    sql: |
      SELECT
        {
          passed: count(*) FILTER (outcome = 'passed'),
          failed: count(*) FILTER (outcome = 'failed'),
          skipped: count(*) FILTER (outcome = 'skipped'),
          errors: count(*) FILTER (outcome = 'error')
        } AS "Traces that pass",
        true AS "Traces that pass link",
        count(*) AS "Traces", true AS "Traces link",
        format('{:,} incomplete', nullif(count(*) FILTER (NOT complete), 0)) AS "Traces note",
        quantile_cont(duration_ms, [0.5, 0.95])[1] AS "Median latency",
        quantile_cont(duration_ms, [0.5, 0.95])[2] AS "95th percentile",
        {'where': 'duration_ms >= ' || floor("95th percentile")} AS "95th percentile link",
        sum(input_tokens::HUGEINT + output_tokens) AS "Tokens",
        format('unknown for {:,} of the traces', nullif(count(*) FILTER (
          llm_call_count > 0 AND (input_tokens IS NULL OR output_tokens IS NULL)), 0)
        ) AS "Tokens note",
        sum(cost_usd) AS "Cost",
        format('unknown for {:,} of the traces', nullif(count(*) FILTER (
          llm_call_count > 0 AND cost_usd IS NULL), 0)
        ) AS "Cost note"
      FROM shown_verdicts

  - title: Traffic
    type: bars
    sql: |
      SELECT bucket AS time,
        count(*) FILTER (outcome = 'failed') AS failed,
        count(*) FILTER (outcome = 'error') AS error,
        count(*) FILTER (outcome = 'passed') AS passed,
        count(*) FILTER (outcome = 'skipped') AS skipped,
        count(*) FILTER (outcome IS NULL) AS unscored
      FROM shown_verdicts GROUP BY time

  - title: Latest failures
    type: traces
    empty: No stage failed in this range.
    sql: |
      WITH failing AS (  -- by `first_seen`, the scores are found without a scan
        SELECT trace_id, first_seen, start_time, input, name FROM internal.traces SEMI JOIN (
          SELECT trace_id, start_time FROM shown_verdicts WHERE outcome IN ('failed', 'error')
          ORDER BY start_time DESC, trace_id LIMIT 6
        ) USING (trace_id, start_time) WHERE first_seen >= $first_seen
      ), latest AS (
        SELECT trace_id, coalesce(blamed_span_id, span_id) AS span_id, start_time, outcome,
          left(coalesce(nullif(input, ''), name), 200) AS title, left(reason, 300) AS note, stage
        FROM (
          FROM internal.scores JOIN failing USING (first_seen, trace_id)
          WHERE newest AND first_seen >= $first_seen
          UNION ALL BY NAME  -- a session's score shows on its last turn
          SELECT t.*, s.span_id, s.blamed_span_id, s.outcome, s.reason, s.stage
          FROM shown_sessions s JOIN shown_traces t USING (session_id)
          WHERE s.outcome IN ('failed', 'error')
          QUALIFY rank() OVER (PARTITION BY session_id ORDER BY t.start_time DESC, t.trace_id) = 1
        ) WHERE outcome IN ('failed', 'error')
        ORDER BY start_time DESC, trace_id LIMIT 500
      )
      SELECT DISTINCT ON (trace_id) * REPLACE (  -- or one bad trace would fill the panel
        stage || coalesce(' +' || nullif(count(*) OVER (PARTITION BY trace_id) - 1, 0), '') AS stage)
      FROM latest ORDER BY start_time DESC, trace_id, outcome DESC, latest.stage, span_id LIMIT 6

  - title: Pass rate by stage
    type: outcomes
    empty: No trace in this range has been scored.
    sql: |
      SELECT stage AS name, pack AS note, passed, failed, skipped, errors, sum(traces) AS traces,
        {pack: pack, stage: stage} AS link
      FROM shown_stages
      GROUP BY pack, stage, passed, failed, skipped, errors ORDER BY pack, stage

  - title: Latest traces
    type: traces
    units: {latency: ms, cost: usd}
    sql: |
      SELECT trace_id, start_time, outcome,
        left(coalesce(nullif(input, ''), name), 200) AS title,
        if(complete, '', 'Incomplete. ') || left(coalesce(nullif(output, ''), '–'), 200) AS note,
        duration_ms AS latency, cost_usd AS cost
      FROM shown_verdicts ORDER BY start_time DESC, trace_id LIMIT 8

  - title: Latency
    type: lines
    width: third
    units: {median: ms, 95th percentile: ms}
    sql: |
      SELECT bucket AS time,
        quantile_cont(duration_ms, [0.5, 0.95])[1] AS median,
        quantile_cont(duration_ms, [0.5, 0.95])[2] AS "95th percentile",
        {'where': 'duration_ms >= ' || floor("95th percentile")} AS "95th percentile link"
      FROM shown_traces GROUP BY time

  - title: Tokens
    type: bars
    width: third
    empty: No trace in this range reports its tokens.
    sql: |
      SELECT bucket AS time,
        sum(input_tokens) AS input, sum(output_tokens) AS output
      FROM shown_traces GROUP BY time

  - title: Cost
    type: bars
    width: third
    units: {cost: usd}
    empty: No trace in this range has a known cost.
    sql: |
      SELECT bucket AS time, sum(cost_usd) AS cost
      FROM shown_traces GROUP BY time
