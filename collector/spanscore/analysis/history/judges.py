"""Stages that judge the same thing in different ways."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spanscore.analysis.history.grouping import scoring_of
from spanscore.analysis.listing import ListedRun
from spanscore.store.api import Store, among, as_list

WIDEST_RANGE = 0.22
WIDEST_STDEV = 0.12

_OF_RUNS = f"run_id IN {among('runs')}"
_SCORE = "run_id, stage, item_id, repeat, span_id"

# What was judged is known by the first prompts that a model was sent, since a judge may read more
# than the output. Where no model was asked, it is the item and its trace.
_AGAIN = f"""
    WITH scorings AS (
        SELECT unnest(from_json($runs, '["TEXT"]')) AS run_id,
            unnest(from_json($scorings, '["INTEGER"]')) AS scoring),
    asked AS (
        SELECT run_id, stage, item_id, repeat, coalesce(span_id, '') AS span_id,
            bit_xor(DISTINCT hash(messages::TEXT)) AS prompts, bool_and(cached) AS cached
        FROM eval_calls WHERE {_OF_RUNS} AND json_array_length(messages) <= 2 GROUP BY ALL),
    shown AS (
        SELECT run_id, item_id, repeat,
            hash(item_id, input, output, expected_output, metadata::TEXT, trace_id) AS content
        FROM items WHERE {_OF_RUNS}),
    verdicts AS (
        SELECT run_id, stage, item_id, repeat, coalesce(span_id, '') AS span_id, outcome, score
        FROM scores WHERE {_OF_RUNS} AND outcome IN ('passed', 'failed')),
    things AS (
        SELECT stage, count(*) AS times, count(*) FILTER (outcome = 'passed') AS passed,
            min(score) AS lowest, max(score) AS highest, count(*) FILTER (cached) AS cached,
            max(hash(run_id, item_id)) AS example,
            passed NOT IN (0, times) OR highest - lowest > {WIDEST_RANGE} AS differs
        FROM verdicts JOIN scorings USING (run_id) LEFT JOIN asked USING ({_SCORE})
            JOIN shown USING (run_id, item_id, repeat)
        GROUP BY scoring, stage, coalesce(prompts, hash(content, span_id))
        HAVING differs OR count(*) FILTER (cached IS NOT TRUE) > 1),
    stages AS (
        SELECT stage, count(*) AS judged_again, count(*) FILTER (differs) AS differently,
            max_by(things, (passed NOT IN (0, times), highest - lowest, example), 3)
                FILTER (differs) AS examples
        FROM things GROUP BY stage)
    SELECT stage, judged_again, differently, list({{
            run_id: run_id, item_id: item_id, times: one.times, passed: one.passed,
            lowest: one.lowest, highest: one.highest}} ORDER BY run_id, item_id)
        FILTER (run_id IS NOT NULL) AS examples
    FROM (SELECT * EXCLUDE (examples), unnest(coalesce(examples, [NULL])) AS one FROM stages)
    LEFT JOIN (SELECT run_id, item_id FROM items WHERE {_OF_RUNS} AND repeat = 0)
        ON hash(run_id, item_id) = one.example
    GROUP BY ALL"""

_VOTES = f"""
    SELECT stage, count(*) AS voted_on,
        count(*) FILTER (details->>'low_confidence' = 'true') AS low_confidence,
        count(*) FILTER (
            try_cast(details->>'$.disagreement.range' AS DOUBLE) > {WIDEST_RANGE}
            OR try_cast(details->>'$.disagreement.total_stdev' AS DOUBLE) > {WIDEST_STDEV}
        ) AS far_apart
    FROM scores WHERE {_OF_RUNS} AND contains(details::TEXT, '"low_confidence"') GROUP BY stage"""


class Wavering(NamedTuple):
    stage: str
    judged_again: int = 0  # things that it judged more than once, and not from the cache
    differently: int = 0  # those of them that got both verdicts, or scores far apart
    examples: list[dict[str, Any]] | None = None
    voted_on: int = 0  # scores that several votes went into
    low_confidence: int = 0
    far_apart: int = 0


def wavering_judges(store: Store, runs: Sequence[ListedRun]) -> list[Wavering]:
    scorings = list(map(scoring_of, runs))
    parameters = {
        "runs": as_list([run.run_id for run in runs]),
        "scorings": str(list(map(scorings.index, scorings))),
    }
    stages: dict[str, dict[str, Any]] = {}
    for query in (_AGAIN, _VOTES):
        for row in store.query(query, parameters, timeout=600).to_pylist():
            stages.setdefault(row["stage"], {}).update(row)
    found = (Wavering(**row) for _, row in sorted(stages.items()))
    return [one for one in found if one.differently or one.low_confidence or one.far_apart]
