"""What the store knows of an item under review."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from spanscore.analysis.review.queue import Drawn, Queue
from spanscore.evals.labels.answers import answer_of
from spanscore.evals.packs.task import Answer
from spanscore.store import results
from spanscore.store.api import Store

_THE_ITEM = "run_id = $run AND item_id = $item AND repeat = $repeat"


class Texts(NamedTuple):
    input: str | None
    output: str | None
    expected_output: str | None
    metadata: dict[str, Any]


class Said(NamedTuple):
    """A stage's answer to a task."""

    task: str
    stage: str
    answer: Answer
    reason: str | None


def texts_of(store: Store, item: Drawn) -> Texts | None:
    """None if it has been deleted."""
    query = f"SELECT input, output, expected_output, metadata::TEXT FROM items WHERE {_THE_ITEM}"
    for *texts, metadata in results.rows(store.query(query, _place(item))):
        return Texts._make([*texts, json.loads(metadata or "{}")])
    return None


def own_answers(
    store: Store, queue: Queue, item: Drawn, rater: str
) -> tuple[dict[str, Answer], str | None]:
    """By task, and their note."""
    rows = store.query(
        "SELECT task, value::TEXT AS value, note FROM labels"
        " WHERE queue = $queue AND subject = $subject AND rater = $rater",
        {"queue": queue.name, "subject": item.about.subject, "rater": rater},
    ).to_pylist()
    note = rows[0]["note"] if rows else None
    return {row["task"]: json.loads(row["value"]) for row in rows}, note


def stages_answers(store: Store, queue: Queue, item: Drawn) -> list[Said]:
    query = (
        "SELECT DISTINCT ON (stage) stage, outcome, score, label, reason, details::TEXT FROM scores"
        f" WHERE {_THE_ITEM} ORDER BY stage, list_position(['failed', 'passed'], outcome)"
    )
    rows = results.rows(store.query(query, _place(item)))
    found = []
    for task in queue.tasks:
        for stage, outcome, score, label, reason, details in rows:
            if stage not in task.stages:
                continue
            with suppress(ValueError):
                answer = answer_of(task, outcome, score, label, reason, json.loads(details or "{}"))
                if answer is not None:
                    found.append(Said(task.name, stage, answer, reason))
    return found


def _place(item: Drawn) -> dict[str, Any]:
    return {"run": item.run_id, "item": item.about.item_id, "repeat": item.repeat}
