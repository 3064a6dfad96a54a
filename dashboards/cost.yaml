title: Cost and latency

panels:
  - title: Totals
    type: figures
    width: full
    units:
      {Cost: usd, Cost per trace: usd, Median latency: ms, 95th percentile: ms, 99th percentile: ms}
    sql: |
      SELECT sum(cost_usd) AS "Cost",
        format('unknown for {:,} of the traces', nullif(count(*) FILTER (
          llm_call_count > 0 AND cost_usd IS NULL), 0)
        ) AS "Cost note",
        avg(cost_usd) AS "Cost per trace", coalesce(sum(llm_call_count), 0) AS "Model calls",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[1] AS "Median latency",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[2] AS "95th percentile",
        {'where': 'duration_ms >= ' || floor("95th percentile")} AS "95th percentile link",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[3] AS "99th percentile",
        {'where': 'duration_ms >= ' || floor("99th percentile")} AS "99th percentile link"
      FROM shown_traces

  - title: Cost by model
    type: bars
    units: {cost: usd}
    empty: No model call in this range has a known cost.
    sql: |
      WITH spent AS (
        SELECT bucket AS time, model, sum(cost_usd) AS cost
        FROM shown_llm_calls WHERE cost_usd IS NOT NULL GROUP BY ALL
      ), top AS (SELECT model AS name FROM spent GROUP BY model ORDER BY sum(cost) DESC, 1 LIMIT 7)
      SELECT time, coalesce(name, 'other models') AS series, sum(cost) AS cost,
        {model: name} AS link
      FROM spent LEFT JOIN top ON model = name GROUP BY time, name ORDER BY name

  - title: Latency
    type: lines
    units: {median: ms, 95th percentile: ms, 99th percentile: ms}
    sql: |
      SELECT bucket AS time, quantile_cont(duration_ms, [0.5, 0.95, 0.99])[1] AS median,
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[2] AS "95th percentile",
        {'where': 'duration_ms >= ' || floor("95th percentile")} AS "95th percentile link",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[3] AS "99th percentile",
        {'where': 'duration_ms >= ' || floor("99th percentile")} AS "99th percentile link"
      FROM shown_traces GROUP BY time

  - title: Models
    type: table
    width: full
    about: The 30 that cost most.
    units: {Cost: usd, Read from cache: percent, Median: ms, 95th percentile: ms}
    empty: No model was called in this range.
    sql: |
      SELECT model AS "Model", {model: model} AS link, count(*) AS "Calls",
        count(*) FILTER (error) AS "Failed",
        if("Failed" > 0, {'where': 'trace_id IN (SELECT trace_id FROM llm_calls WHERE error'
          || ' AND model = ''' || replace(model, '''', '''''') || ''')'}, NULL) AS "Failed link",
        sum(input_tokens) AS "Input tokens", sum(output_tokens) AS "Output tokens",
        sum(cache_read_tokens) / nullif(sum(input_tokens), 0) AS "Read from cache",
        sum(cost_usd) AS "Cost", count(*) FILTER (cost_usd IS NULL) AS "Calls of unknown cost",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[1] AS "Median",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[2] AS "95th percentile"
      FROM shown_llm_calls GROUP BY model ORDER BY "Cost" DESC, "Calls" DESC, model LIMIT 30

  - title: Slowest traces
    type: traces
    units: {latency: ms}
    sql: |
      SELECT trace_id, start_time, left(coalesce(nullif(input, ''), name), 200) AS title,
        format('Model calls: {} · tool calls: {}', llm_call_count, tool_call_count) AS note,
        duration_ms AS latency
      FROM shown_traces WHERE duration_ms IS NOT NULL ORDER BY duration_ms DESC, trace_id LIMIT 6

  - title: Costliest traces
    type: traces
    units: {cost: usd}
    empty: No trace in this range has a known cost.
    sql: |
      SELECT trace_id, start_time, left(coalesce(nullif(input, ''), name), 200) AS title,
        format('{:,} tokens in, {:,} out', input_tokens, output_tokens) AS note, cost_usd AS cost
      FROM shown_traces WHERE cost_usd IS NOT NULL ORDER BY cost_usd DESC, trace_id LIMIT 6

  - title: Cost by version
    type: table
    about: The 10 newest versions.
    units: {Cost per trace: usd, Median: ms, 95th percentile: ms}
    sql: |
      SELECT coalesce(version, 'No version') AS "Version", service AS "Service",
        {service: service, version: version} AS link, count(*) AS "Traces",
        avg(cost_usd) AS "Cost per trace",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[1] AS "Median",
        quantile_cont(duration_ms, [0.5, 0.95, 0.99])[2] AS "95th percentile"
      FROM shown_traces GROUP BY service, version ORDER BY min(start_time) DESC, 1 LIMIT 10

  - title: Costliest users
    type: categories
    units: {cost: usd}
    empty: No trace in this range has both a user and a known cost.
    sql: |
      SELECT user_id, sum(cost_usd) AS cost,
        {'where': 'user_id = ''' || replace(user_id, '''', '''''') || ''''} AS link
      FROM shown_traces WHERE user_id IS NOT NULL AND cost_usd IS NOT NULL
      GROUP BY user_id ORDER BY cost DESC, user_id LIMIT 6
