title: Tools

panels:
  - title: Totals
    type: figures
    width: full
    units: {Share that fail: percent, Median duration: ms, 95th percentile: ms}
    sql: |
      SELECT count(*) AS "Tool calls", count(DISTINCT name) AS "Tools",
        count(*) FILTER (error) AS "Failed calls",
        {'where': 'trace_id IN (SELECT trace_id FROM tool_calls WHERE error)'}
          AS "Failed calls link",
        "Failed calls" / nullif(count(*), 0) AS "Share that fail",
        quantile_cont(duration_ms, [0.5, 0.95])[1] AS "Median duration",
        quantile_cont(duration_ms, [0.5, 0.95])[2] AS "95th percentile"
      FROM shown_tool_calls

  - title: Calls by tool
    type: bars
    empty: No tool was called in this range.
    sql: |
      WITH counted AS (
        SELECT bucket AS time, name, count(*) AS calls
        FROM shown_tool_calls GROUP BY ALL
      ), top AS (SELECT name AS tool FROM counted GROUP BY name ORDER BY sum(calls) DESC, name LIMIT 7)
      SELECT time, coalesce(tool, 'other tools') AS series, sum(calls) AS calls, {tool: tool} AS link
      FROM counted LEFT JOIN top ON name = tool GROUP BY time, tool ORDER BY tool

  - title: Failed calls by tool
    type: bars
    empty: No tool call failed in this range.
    sql: |
      WITH failed AS (FROM shown_tool_calls WHERE error),
      top AS (SELECT name AS tool FROM failed GROUP BY name ORDER BY count(*) DESC, name LIMIT 7)
      SELECT bucket AS time,
        coalesce(tool, 'other tools') AS series, count(*) AS failures,
        {'where': 'trace_id IN (SELECT trace_id FROM tool_calls WHERE error'
          || coalesce(' AND name = ''' || replace(tool, '''', '''''') || '''', '') || ')'} AS link
      FROM failed LEFT JOIN top ON name = tool GROUP BY time, tool ORDER BY tool

  - title: Tools
    type: table
    width: full
    about: The 30 with the most failures, then the most calls.
    units: {Share that fail: percent, Median: ms, 95th percentile: ms, Total time: ms}
    empty: No tool was called in this range.
    sql: |
      SELECT name AS "Tool", {tool: name} AS link, count(*) AS "Calls",
        count(*) FILTER (error) AS "Failed",
        if("Failed" > 0, {'where': 'trace_id IN (SELECT trace_id FROM tool_calls WHERE error'
          || ' AND name = ''' || replace(name, '''', '''''') || ''')'}, NULL) AS "Failed link",
        "Failed" / count(*) AS "Share that fail",
        quantile_cont(duration_ms, [0.5, 0.95])[1] AS "Median",
        quantile_cont(duration_ms, [0.5, 0.95])[2] AS "95th percentile",
        sum(duration_ms) AS "Total time"
      FROM shown_tool_calls GROUP BY name ORDER BY "Failed" DESC, "Calls" DESC, name LIMIT 30

  - title: Latest failed calls
    type: traces
    empty: No tool call failed in this range.
    units: {duration: ms}
    sql: |
      WITH latest AS MATERIALIZED (
        SELECT trace_id, position, start_time FROM shown_tool_calls WHERE error
        ORDER BY start_time DESC, trace_id, position LIMIT 6
      ), commits AS MATERIALIZED (  -- by these, the texts are found without a scan
        SELECT trace_id, revision, first_seen FROM latest
        JOIN internal.arrivals USING (trace_id) JOIN internal.traces USING (trace_id)
        WHERE revision >= $first_seen AND first_seen >= $first_seen  -- and so in a lake
      )
      SELECT trace_id, span_id, latest.start_time, 'failed' AS outcome, c.name AS title,
        left(coalesce(nullif(s.status_message, ''), c.result), 300) AS note,
        c.duration_ms AS duration
      FROM (FROM internal.tool_calls SEMI JOIN commits USING (first_seen, trace_id)
        WHERE first_seen >= $first_seen) c
      JOIN latest USING (trace_id, position)
      LEFT JOIN (FROM internal.spans SEMI JOIN commits USING (revision, trace_id)
        WHERE revision >= $first_seen) s USING (trace_id, span_id)
      ORDER BY latest.start_time DESC, trace_id, position

  - title: Slowest calls
    type: traces
    empty: No tool call in this range has a duration.
    units: {duration: ms}
    sql: |
      WITH slowest AS MATERIALIZED (
        SELECT first_seen, trace_id, position, start_time FROM internal.traces JOIN (
          SELECT trace_id, position FROM shown_tool_calls WHERE duration_ms IS NOT NULL
          ORDER BY duration_ms DESC, trace_id, position LIMIT 6
        ) USING (trace_id) WHERE first_seen >= $first_seen
      )
      SELECT trace_id, span_id, start_time, name AS title, left(arguments::TEXT, 200) AS note,
        duration_ms AS duration
      FROM internal.tool_calls JOIN slowest USING (first_seen, trace_id, position)
      WHERE first_seen >= $first_seen ORDER BY duration_ms DESC, trace_id, position
