"""Cancelling and resuming a run that the server carries out. progress.html has the buttons."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Response

from spanscore.analysis.uploads.upload import Uploads
from spanscore.errors import SpanscoreError
from spanscore.evals.runs.background import Progress
from spanscore.evals.runs.job import Job, stored_job
from spanscore.web.access.visitor import Forbidden, is_admin
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.workbench import Workbench

Back = Annotated[str, Form(pattern=r"^(/[\w~-][\w/.~%-]*)?$")]


def router(bench: Workbench) -> APIRouter:
    pages, uploads = APIRouter(), Uploads(bench.store, bench.options.db)

    def check_visitor(run_id: str) -> None:
        if not (is_admin() or any(run_id in one.runs for one in uploads.shelf.all().values())):
            raise Forbidden("A member may stop or resume only the run of an upload.")

    @pages.post("/runs/{run_id}/cancel")
    def cancel(run_id: str, back: Back = "") -> Response:
        check_visitor(run_id)
        bench.background.cancel(run_id)
        return redirect(back or url("/runs", run_id))

    @pages.post("/runs/{run_id}/resume")
    def resume(run_id: str, back: Back = "") -> Response:
        check_visitor(run_id)
        progress = progress_of(bench, run_id)
        if not progress or progress.state != "finished":  # Another tab may have resumed it.
            bench.background.start(_job_to_resume(bench, run_id), run_id)
        return redirect(back or url("/runs", run_id))

    return pages


def progress_of(bench: Workbench, run_id: str) -> Progress | None:
    """None for a run that is not from a browser. One that a restart cut short is `cancelled`."""
    if progress := bench.background.progress(run_id):
        return progress
    if not bench.duties:  # only the coordinator knows whether it goes on
        return None
    query = (
        "SELECT finished_at IS NOT NULL FROM runs"
        " WHERE run_id = $id AND (request ->> 'from_browser') = 'true'"
    )
    finished = bench.store.query(query, {"id": run_id})[0].to_pylist()
    return Progress("finished" if finished[0] else "cancelled") if finished else None


def _job_to_resume(bench: Workbench, run_id: str) -> Job:
    if not (job := bench.background.job(run_id)):
        _, job, _ = stored_job(bench.store, run_id)
    if not job.from_browser:
        raise SpanscoreError(f"A command began this run. Use: spanscore run --resume {run_id}")
    # The server may have stopped trusting the browser's packs since.
    confined = job.pack_text is not None and (bench.overrides.confined or job.overrides.without_sql)
    return replace(job, overrides=replace(job.overrides, confined=confined))
