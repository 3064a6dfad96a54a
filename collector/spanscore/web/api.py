"""The public JSON API."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from spanscore.analysis.labels.feedback import Feedback, save_feedback
from spanscore.evals.labels.records import tasks_of
from spanscore.evals.packs.task import Task
from spanscore.store import results
from spanscore.web.workbench import Workbench

MAX_ROWS = 10_000


class SqlRequest(BaseModel):
    sql: str


class SqlResult(BaseModel):
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


class Problem(BaseModel):
    error: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is refused, and `error` says why."},
    413: {"description": "The body is over 2 MiB."},
    503: {"model": Problem, "description": "The store is out of reach; try again."},
}


def router(bench: Workbench) -> APIRouter:
    store = bench.store
    api = APIRouter(prefix="/api", responses=PROBLEMS)

    @api.post("/sql", response_model=SqlResult)
    def sql(request: SqlRequest) -> Response:
        """Run one statement that only reads. At most 10,000 rows come back, within 30 s."""
        table = store.query(request.sql, max_rows=MAX_ROWS + 1)
        result = {
            "columns": table.column_names,
            "rows": results.json_rows(table.slice(0, MAX_ROWS)),
            "truncated": table.num_rows > MAX_ROWS,
        }
        return Response(results.to_json(result), media_type="application/json")

    @api.post("/labels", status_code=204)
    def labels(feedback: Feedback) -> None:
        """Store what one of the agent's users said of a trace or a session."""
        save_feedback(store, feedback, _live_tasks(bench))

    return api


def _live_tasks(bench: Workbench) -> list[Task]:
    """With no coordinator to say which packs are live, the latest to have been come first."""
    if bench.duties:
        return [task for pack in bench.duties.scoring.packs for task in pack.tasks]
    store, query = (
        bench.store,
        "SELECT run_id FROM runs WHERE live ORDER BY started_at DESC LIMIT 20",
    )
    run_ids = store.live_runs() or store.query(query)[0].to_pylist()
    return [task for run_id in run_ids for task in tasks_of(store, run_id)]
