"""Listing queues, making one, and how far one has come."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from spanscore.analysis.review.desk import Desk
from spanscore.analysis.review.drawing import STRATA_OF_TRACES
from spanscore.analysis.review.progress import Progress
from spanscore.analysis.review.queue import MAX_ITEMS, MAX_OVERLAP, Plan, Size
from spanscore.errors import NotFound, SpanscoreError, StoreError
from spanscore.evals.labels.correction import of_run
from spanscore.evals.labels.records import tasks_of
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.web.access.visitor import refuse_own_sql
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.review.labelling import reviewer
from spanscore.web.workbench import Workbench

# A live pack is listed once, by its newest version.
_RUNS = """
    SELECT run_id, pack, live, source, started_at FROM runs WHERE rerun_of IS NULL
    QUALIFY NOT live OR run_id = $run OR started_at = max(started_at) OVER (PARTITION BY pack, live)
    ORDER BY run_id = $run DESC, run_id IN (SELECT run_id FROM items) DESC, started_at DESC
    LIMIT 200"""
_COLUMNS = """
    SELECT bool_or(trace_id IS NOT NULL OR item_id = session_id) AS traced,
        list_sort(list_distinct(flatten(list(json_keys(metadata)))))[:100] AS keys
    FROM (FROM items WHERE run_id = $run LIMIT 1000)"""


class Asked(Plan):
    name: str = ""
    task: list[str] = []  # noqa: RUF012 (pydantic copies it)
    size: Size = 100


def router(bench: Workbench, desk: Desk) -> APIRouter:
    pages, store = APIRouter(prefix="/review"), bench.store

    def form(asked: Asked | None, run_id: str, problem: str | None = None) -> Response:
        runs = runs_to_review(store, run_id)
        if run_id and not any(run["run_id"] == run_id for run in runs):
            raise NotFound(f"There is no run {run_id!r}. It may have been deleted.")
        run_id = run_id or (runs[0]["run_id"] if runs else "")
        tasks = tasks_of(store, run_id)
        [columns] = store.query(_COLUMNS, {"run": run_id}).to_pylist()
        usual = [task for task in tasks if task.question or task.stages != [task.name]] or tasks[:1]
        name = f"Sample {run_id[-6:]}"
        return bench.page(
            "review/new.html",
            400 if problem else 200,
            runs=runs,
            tasks=tasks,
            asked=asked or Asked(name=name, run_id=run_id, task=[task.name for task in usual]),
            traced=columns["traced"],
            strata=[
                "verdict",
                *STRATA_OF_TRACES * bool(columns["traced"]),
                *(columns["keys"] or ()),
            ],
            most=(MAX_ITEMS, MAX_OVERLAP),
            problem=problem,
        )

    @pages.get("")
    def listing() -> Response:
        counts = store.query("SELECT source, count(*) FROM labels GROUP BY ALL ORDER BY 2 DESC")
        return bench.page(
            "review/list.html",
            queues=[(queue, Progress(store, queue)) for queue in desk.queues()],
            counts=dict(map(tuple, results.rows(counts))),
            runs=runs_to_review(store),
        )

    @pages.get("/new")
    def new(run: str = "") -> Response:
        return form(None, run)

    @pages.post("/new")
    def create(asked: Annotated[Asked, Form()]) -> Response:
        if asked.condition.strip():
            refuse_own_sql("Leave the condition out, or ask an admin to make the queue.")
        try:
            queue = desk.create(asked, asked.task, asked.size)
        except StoreError:
            raise
        except SpanscoreError as error:
            return form(asked, asked.run_id, str(error))
        return redirect(url("/review/queue", name=queue.name))

    @pages.get("/queue")
    def one(request: Request, name: str) -> Response:
        queue = desk.queue(name)
        asked = {task.name for task in queue.tasks}
        corrected = {} if queue.sampling == "uncertain" else of_run(store, queue.run_id)
        return bench.page(
            "review/queue.html",
            queue=queue,
            progress=Progress(store, queue),
            corrected={stage: one for stage, one in corrected.items() if one["task"] in asked},
            rater=reviewer(request),
            room=MAX_ITEMS - len(queue.items),
        )

    @pages.post("/more")
    def more(name: str, size: Annotated[Size, Form()]) -> Response:
        desk.add_items(name, size)
        return redirect(url("/review/queue", name=name))

    @pages.post("/delete")
    def delete(name: str) -> Response:
        desk.delete(name)
        return redirect(url("/review"))

    return pages


def runs_to_review(store: Store, first: str = "") -> list[dict[str, Any]]:
    return list(store.query(_RUNS, {"run": first}).to_pylist())
