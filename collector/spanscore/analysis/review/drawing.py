"""Drawing a queue's items.

An item's place in the draw is a hash of the queue's seed, so each further draw adds to the same
random sample. Live traffic that came between two draws is a stratum of its own.
"""

import json

from spanscore.analysis.review.queue import Drawn, Queue
from spanscore.errors import SpanscoreError
from spanscore.evals.labels.records import Subject, meeting
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store, among, as_list

MAX_STRATA = 50
STRATA_OF_TRACES = ("service", "environment", "version")

_NEAR_THRESHOLD = 0.15
_RUNS = """
    SELECT run_id FROM runs WHERE run_id = $run OR ($live AND live AND pack = $pack)"""
_ANSWER = "coalesce((details -> 'answers') ->> task, if(one_label, label, NULL), outcome)"
# How much the stages of one task, and those who labelled it already, leave an item in doubt.
_DOUBTS = f"""
    SELECT run_id, item_id, repeat, task,
        4 * (count(DISTINCT {_ANSWER}) > 1 AND count(DISTINCT stage) > 1)::INT
        + 2 * coalesce(bool_or((details ->> 'low_confidence') = 'true'), false)::INT
        + greatest(0, 1 - min(abs(score - try_cast(details ->> 'threshold' AS DOUBLE)))
            / {_NEAR_THRESHOLD}) AS doubt,
        bool_and(outcome = 'passed') AS passed
    FROM judged JOIN (
        SELECT unnest(from_json($tasks, '[{{"task":"TEXT","stage":"TEXT","one_label":"BOOL"}}]'),
            recursive := true)) USING (stage)
    GROUP BY ALL"""
_DISPUTED = """
    SELECT subject, task, bool_or(passed) AS any_pass, bool_or(NOT passed) AS any_fail
    FROM labels GROUP BY ALL"""


def draw(store: Store, queue: Queue, count: int) -> list[Drawn]:
    """Up to so many items that it does not have yet. Raises SpanscoreError if there are none."""
    stages = {stage for task in queue.tasks for stage in task.stages}
    asked = [
        {"task": task.name, "stage": stage, "one_label": task.type == "label"}
        for task in queue.tasks
        for stage in task.stages
        if task.type != "text"  # no two texts agree
    ]
    parameters = {
        "run": queue.run_id,
        "live": queue.live,
        "pack": queue.pack,
        "seed": queue.seed,
        "strata": queue.strata,
        "stages": as_list(stages),
        "tasks": json.dumps(asked),
        "ends": sorted({item.until_ns for item in queue.items if item.until_ns}) or [0],
        "taken": as_list([item.about.subject for item in queue.items]),
        "count": count,
    }
    frame = _frame(queue, has_stages=bool(stages))
    query = _most_doubtful(frame) if queue.sampling == "uncertain" else _sampled(frame)
    rows = store.query(query, parameters, timeout=120).to_pylist()
    if not rows:
        raise SpanscoreError(_why_none(queue))
    if (strata := rows[0]["strata"]) > min(MAX_STRATA, max(1, count + len(queue.items))):
        raise SpanscoreError(
            f"{queue.strata!r} has {strata:,} values. Strata need an item each, and there can be "
            f"{MAX_STRATA} at most; choose another column, or sample at random."
        )
    return [
        Drawn(
            Subject(*(row[name] for name in Subject._fields)),
            *(row[name] for name in ("run_id", "repeat", "stratum", "stratum_size", "until_ns")),
        )
        for row in rows
    ]


def _frame(queue: Queue, *, has_stages: bool) -> str:
    """What can be drawn: each item that a stage of the queue's tasks passed or failed."""
    kind = "'all'"
    if queue.sampling == "stratified":
        known = ("verdict", *STRATA_OF_TRACES)
        kind = queue.strata if queue.strata in known else "(metadata::MAP(TEXT, TEXT))[$strata]"
    return f"""
        WITH judged AS (
            FROM scores WHERE run_id IN ({_RUNS}) AND stage IN {among("stages")}
                AND outcome IN ('passed', 'failed')),
        starts AS (
            SELECT trace_id AS key, epoch_ns(start_time) AS start_ns, service, environment, version
            FROM traces UNION ALL
            SELECT 'session:' || session_id, epoch_ns(start_time), service, environment, version
            FROM sessions),
        frame AS (
            SELECT DISTINCT ON (subject) subject, item_id, trace_id, session_id, run_id, repeat,
                coalesce({kind}, 'unknown') AS kind, if($live, start_ns, NULL) AS start_ns,
                md5($seed || subject) AS lot
            FROM (FROM items WHERE run_id IN ({_RUNS}))
            {"" if has_stages else "LEFT"} JOIN (
                SELECT run_id, item_id, repeat, {OVERALL_SQL} AS verdict, max(scored_at) AS time
                FROM judged GROUP BY ALL) USING (run_id, item_id, repeat)
            LEFT JOIN starts ON key = coalesce(trace_id, subject)
            WHERE {meeting(queue.condition)} ORDER BY subject, time DESC, repeat)"""


def _sampled(frame: str) -> str:
    """Each kind gets an equal share, within which periods get theirs by their size."""
    return f"""{frame},
        periods AS (
            SELECT *, coalesce(list_min([e FOR e IN $ends IF e >= start_ns]), max(start_ns) OVER ())
                AS until_ns
            FROM frame),
        placed AS (
            SELECT *, count(*) OVER stratum AS stratum_size,
                (row_number() OVER (stratum ORDER BY lot) - 1) / stratum_size AS share
            FROM periods WINDOW stratum AS (PARTITION BY kind, until_ns)),
        chosen AS (
            SELECT *, row_number() OVER (PARTITION BY kind ORDER BY share, lot) AS turn,
                (SELECT count(DISTINCT kind) FROM frame) AS strata,
                concat_ws(' until ', kind, make_timestamp(until_ns // 1000)) AS stratum
            FROM placed QUALIFY subject NOT IN {among("taken")} ORDER BY turn, lot LIMIT $count)
        -- Shuffled, or an item's place would give its stratum away.
        FROM chosen ORDER BY md5(lot)"""


def _most_doubtful(frame: str) -> str:
    disputes = "coalesce(if(passed, any_fail, any_pass), false)"
    return f"""{frame}
        SELECT subject, item_id, trace_id, session_id, run_id, repeat, 1 AS strata,
            NULL AS stratum, NULL AS stratum_size, NULL AS until_ns
        FROM frame JOIN ({_DOUBTS}) USING (run_id, item_id, repeat)
        LEFT JOIN ({_DISPUTED}) USING (subject, task) WHERE subject NOT IN {among("taken")}
        GROUP BY subject, item_id, trace_id, session_id, run_id, repeat
        HAVING sum(doubt + 3 * {disputes}::INT) > 0
        ORDER BY sum(doubt + 3 * {disputes}::INT) DESC, any_value(lot) LIMIT $count"""


def _why_none(queue: Queue) -> str:
    if queue.sampling == "uncertain":
        return (
            f"No {'other ' * bool(queue.items)}item is in doubt: judges agree with each other and "
            "with any labels, and no score is near its threshold. Sample at random instead."
        )
    if queue.items:
        return "The queue has every item already."
    where = " that meets the condition" * bool(queue.condition)
    return f"No stage of these tasks passed or failed an item{where}."
