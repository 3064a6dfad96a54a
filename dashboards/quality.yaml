title: Quality

with:
  verdicts: |
    SELECT *, (outcome = 'passed')::INT AS passed, (outcome = 'failed')::INT AS failed,
      (outcome = 'skipped')::INT AS skipped, (outcome = 'error')::INT AS errors
    FROM shown_verdicts WHERE outcome IS NOT NULL
  scores_and_sessions: |
    SELECT pack, stage, outcome, reason, skipped_for, start_time, 'trace_id' AS id_column
    FROM shown_scores UNION ALL
    SELECT pack, stage, outcome, reason, skipped_for, start_time, 'session_id' FROM shown_sessions

panels:
  - title: Traces that pass
    type: rates
    about: The band is the 95% interval.
    empty: No trace in this range has passed or failed.
    sql: |
      SELECT bucket AS time, passed, failed, skipped, errors, count(*) AS traces
      FROM verdicts GROUP BY ALL

  - title: Failures by stage
    type: bars
    empty: No stage failed in this range.
    sql: |
      WITH failures AS (FROM scores_and_sessions WHERE outcome = 'failed'),
      worst AS (
        SELECT stage AS series FROM failures GROUP BY stage ORDER BY count(*) DESC, stage LIMIT 7
      )
      SELECT time_bucket($bucket::INTERVAL, start_time) AS time,
        coalesce(worst.series, 'other stages') AS series, count(*) AS failures,
        {outcome: 'failed', stage: coalesce(worst.series, '')} AS link
      FROM failures LEFT JOIN worst ON stage = worst.series
      GROUP BY time, worst.series ORDER BY worst.series

  - title: Pass rate by stage
    type: outcomes
    about: The stage with the most failures comes first.
    empty: No trace in this range has been scored.
    sql: |
      SELECT stage AS name, pack AS note, passed, failed, skipped, errors, sum(traces) AS traces,
        {pack: pack, stage: stage} AS link
      FROM shown_stages GROUP BY pack, stage, passed, failed, skipped, errors
      ORDER BY sum(failed * sum(traces)) OVER (PARTITION BY pack, stage) DESC, pack, stage

  - title: Why stages fail
    type: categories
    about: Reasons that differ only in their numbers count as one.
    empty: No stage failed in this range.
    sql: |
      SELECT min(left(reason, 240)) AS reason, count(*) AS failures, stage AS note,
        {pack: pack, stage: stage, outcome: 'failed', 'where': format(
          '{0} IN (SELECT {0} FROM scores WHERE outcome = ''failed'' AND '
            || 'translate(left(reason, 240), ''0123456789'', '''') = ''{1}'')',
          id_column, replace(wording, '''', ''''''))} AS link
      FROM (
        SELECT *, translate(left(reason, 240), '0123456789', '') AS wording
        FROM scores_and_sessions WHERE outcome = 'failed'
      ) GROUP BY pack, stage, id_column, wording
      ORDER BY failures DESC, 1 LIMIT 8

  - title: Corrected by labels
    type: table
    width: full
    about: What a random sample of labels says of each judge's pass rate, up to the last draw.
    empty: Label a random sample under Review, and the true pass rates show here.
    units: {judge passes: percent, true rate: percent}
    sql: |
      SELECT stage, pack, judge_rate AS "judge passes", rate AS "true rate",
        format('{:.1f}% to {:.1f}%', ci95[1] * 100, ci95[2] * 100) AS "95% interval",
        labels || ' ' || labelled_by AS labels, more_to_halve AS "more to halve it", until,
        {pack: pack, stage: stage} AS link
      FROM shown_corrections

  - title: Pass rate by version
    type: outcomes
    about: Whole traces, for the 10 newest versions.
    empty: No trace in this range has been scored.
    sql: |
      SELECT coalesce(version, 'No version') AS name, service AS note,
        sum(passed) AS passed, sum(failed) AS failed, sum(skipped) AS skipped,
        sum(errors) AS errors, {service: service, version: version} AS link
      FROM verdicts GROUP BY service, version ORDER BY min(start_time) DESC, name LIMIT 10

  - title: Failing stages by version
    type: outcomes
    about: The 4 stages with the most failures, for the 3 newest versions.
    empty: No stage failed in this range.
    sql: |
      WITH tallies AS (
        SELECT pack, stage, version, passed, failed, skipped, errors, sum(traces) AS traces,
          min(since) AS since
        FROM shown_stages GROUP BY ALL
      ), ranked AS (
        SELECT *, sum(failed * traces) OVER (PARTITION BY pack, stage) AS failures,
          min(since) OVER (PARTITION BY version) AS released
        FROM tallies
      )
      SELECT stage AS name, concat_ws(' · ', coalesce(version, 'no version'), pack) AS note,
        passed, failed, skipped, errors, traces,
        {pack: pack, stage: stage, version: version} AS link
      FROM ranked WHERE failures > 0
      QUALIFY dense_rank() OVER (ORDER BY failures DESC, pack, stage) <= 4
        AND dense_rank() OVER (ORDER BY released DESC, version) <= 3
      ORDER BY failures DESC, pack, stage, released DESC

  - title: Scores with no verdict
    type: table
    width: full
    about: Errors, and stages that were meant to run but could not. No pass rate counts them.
    empty: Every stage that was meant to run gave a verdict.
    sql: |
      SELECT stage AS "Stage", pack AS "Pack",
        CASE skipped_for WHEN 'evidence' THEN 'no evidence' WHEN 'cap' THEN 'spending cap'
          ELSE 'error' END AS "Cause",
        count(*) AS "Scores", arg_max(left(reason, 300), start_time) AS "Latest reason",
        {pack: pack, stage: stage, outcome: outcome} AS link
      FROM scores_and_sessions WHERE outcome = 'error' OR skipped_for IN ('evidence', 'cap')
      GROUP BY pack, stage, outcome, skipped_for ORDER BY "Scores" DESC, 1, 2 LIMIT 20
