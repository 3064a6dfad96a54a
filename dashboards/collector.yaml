title: Collector
range: 15m

with:
  model_calls: |
    FROM eval_calls WHERE time >= $start AND time < $end

panels:
  - title: Totals
    type: figures
    width: full
    units: {Judge spend: usd}
    sql: |
      SELECT * FROM (
        SELECT sum(spans) AS "Spans taken in",
          format('and {:,} log records', nullif(sum(logs), 0)::BIGINT) AS "Spans taken in note",
          sum(rejected) AS "Records rejected", sum(refused) AS "Requests refused",
          arg_max(backlog, time) AS "Waiting to be scored"
        FROM shown_intake
      ), (
        SELECT count(*) AS "Judge calls",
          format('{:,} from the cache', nullif(count(*) FILTER (cached), 0)) AS "Judge calls note",
          count(error) AS "Judge errors",
          if(count(*) = 0, 0, sum(if(cached, 0, cost_usd))) AS "Judge spend",
          format('unknown for {:,} of the calls', nullif(count(*) FILTER (
            NOT cached AND error IS NULL AND cost_usd IS NULL), 0)
          ) AS "Judge spend note"
        FROM model_calls
      )

  - title: Taken in each second
    type: lines
    width: third
    about: Since this server started.
    sql: |
      SELECT time, spans / seconds AS spans, logs / seconds AS "log records"
      FROM shown_intake WHERE seconds >= 1

  - title: Turned away
    type: bars
    width: third
    about: Reasons are at the top.
    empty: Nothing was turned away in this range.
    sql: |
      SELECT time, rejected AS "records rejected", refused AS "requests refused"
      FROM shown_intake WHERE rejected + refused > 0

  - title: Scoring backlog
    type: lines
    width: third
    about: Traces and sessions.
    sql: |
      SELECT time, backlog AS waiting FROM shown_intake

  - title: Judge calls
    type: bars
    empty: No pack called a model in this range.
    sql: |
      SELECT time_bucket($bucket::INTERVAL, time) AS time, count(error) AS error,
        count(*) FILTER (error IS NULL AND NOT cached) AS answered,
        count(*) FILTER (cached) AS "from the cache",
        {'from': '', 'to': '', outcome: '', 'where': format(
          'trace_id IN (SELECT trace_id FROM eval_calls WHERE time BETWEEN ''{}'' AND ''{}'')',
          min(time), max(time))} AS link,
        {'where': format('trace_id IN (SELECT trace_id FROM eval_calls WHERE error IS NOT NULL'
          || ' AND time BETWEEN ''{}'' AND ''{}'')', min(time), max(time))} AS "error link"
      FROM model_calls GROUP BY 1

  - title: Judge spend
    type: bars
    units: {spend: usd}
    empty: No model call in this range has a known cost.
    sql: |
      SELECT time_bucket($bucket::INTERVAL, time) AS time,
        sum(cost_usd) FILTER (NOT cached) AS spend,
        {'from': '', 'to': '', 'where': format(
          'trace_id IN (SELECT trace_id FROM eval_calls WHERE time BETWEEN ''{}'' AND ''{}'')',
          min(time), max(time))} AS link
      FROM model_calls GROUP BY 1

  - title: Judges
    type: table
    width: full
    about: Every model call that spanscore made, live or in a run.
    units: {Spend: usd, 95th percentile: ms}
    empty: No pack called a model in this range.
    sql: |
      SELECT model AS "Model", stage AS "Stage", count(*) AS "Calls", count(error) AS "Errors",
        sum(cost_usd) FILTER (NOT cached) AS "Spend",
        quantile_cont(latency_ms, 0.95) FILTER (NOT cached) AS "95th percentile",
        arg_max(left(error, 300), time) AS "Latest error"
      FROM model_calls GROUP BY model, stage ORDER BY "Errors" DESC, "Calls" DESC, 1, 2 LIMIT 30

  - title: Scoring errors
    type: table
    width: full
    empty: No stage gave an error in this range.
    sql: |
      SELECT stage AS "Stage", pack AS "Pack", count(*) AS "Errors", max(scored_at) AS "Latest",
        arg_max(left(reason, 300), scored_at) AS "Latest reason",
        {'from': '', 'to': '', pack: pack, stage: stage, outcome: 'error'} AS link
      FROM scores WHERE outcome = 'error' AND scored_at >= $start AND scored_at < $end
      GROUP BY pack, stage ORDER BY "Errors" DESC, 1, 2 LIMIT 30
