"""A run of an upload: its progress, its result in brief, and the files to take away."""

from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from spanscore.analysis.reports.run import totals
from spanscore.analysis.stored_run import find_run
from spanscore.analysis.uploads import verdicts
from spanscore.analysis.uploads.cells import Taken
from spanscore.analysis.uploads.upload import Upload
from spanscore.errors import NotFound
from spanscore.evals import generation
from spanscore.llm.calls import MOCK
from spanscore.store.api import among, as_list
from spanscore.web.blocks import as_html
from spanscore.web.evaluate.desk import Desk
from spanscore.web.responses import download
from spanscore.web.runs.downloads import run_file

_SHOWN, _CHARACTERS = 10, 400
_NEED_A_LOOK = f"""
    SELECT item_id, stage, outcome, left(reason, {_CHARACTERS + 1}) AS reason,
        left(input, {_CHARACTERS + 1}) AS input, left(output, {_CHARACTERS + 1}) AS output
    FROM (FROM scores WHERE run_id = $id AND outcome IN ('failed', 'error')
        ORDER BY scored_at LIMIT {_SHOWN + 1})
    JOIN (SELECT item_id, repeat, input, output FROM items WHERE run_id = $id)
    USING (item_id, repeat) ORDER BY scored_at"""
_OTHERS = f"""
    SELECT run_id, json_keys(summary, 'stages') AS stages,
        (summary ->> 'pass_rate')::DOUBLE AS pass_rate
    FROM runs WHERE run_id IN {among("ids")} ORDER BY started_at DESC"""
_CAPPED = "SELECT count(DISTINCT item_id) FROM scores WHERE run_id = $id AND skipped_for = 'cap'"
_SCRIPTED = (
    f"SELECT DISTINCT if(stage = '{generation.STAGE}', 'answers', 'verdicts') FROM eval_calls"
    f" WHERE run_id = $id AND model = '{MOCK}' ORDER BY 1"
)


def add_routes(pages: APIRouter, desk: Desk) -> None:
    uploads, store = desk.uploads, desk.bench.store

    def find(upload_id: str, run_id: str) -> tuple[Upload, Taken | None]:
        upload = uploads.get(upload_id)
        if run_id not in upload.runs:
            raise NotFound(f"{upload.name} has no such run.")
        return upload, Taken.load(uploads.run_folder(upload, run_id))

    def others(upload: Upload, run_id: str) -> list[dict[str, Any]]:
        """Newest first, with what tells them apart."""
        ids = as_list(set(upload.graded) - {run_id})
        found: list[dict[str, Any]] = store.query(_OTHERS, {"ids": ids}).to_pylist()
        return [one | {"taken": find(upload.id, one["run_id"])[1]} for one in found]

    @pages.get("/{upload_id}/runs/{run_id}")
    def result(upload_id: str, run_id: str) -> Response:
        (upload, taken), of_run = find(upload_id, run_id), {"id": run_id}
        progress = desk.progress(upload, run_id)
        found = None if progress.active else find_run(store, run_id, problems_per_stage=0)
        run = found.summary if found and (found.finished or found.summary["items"]) else None
        blocks = run and [*totals.stages(run), *totals.aggregates(run), *totals.spending(run)]
        return desk.page(
            "result.html",
            upload,
            live=progress.active,
            run_id=run_id,
            progress=progress,
            can_resume=desk.can_resume(run_id),
            run=run,
            skips=found.skips if found else [],
            scorecard=run and as_html([totals.scorecard(run)]),
            details=blocks and as_html(blocks),
            problems=store.query(_NEED_A_LOOK, of_run).to_pylist() if run else [],
            capped=store.query(_CAPPED, of_run)[0][0].as_py() if run else 0,
            scripted=store.query(_SCRIPTED, of_run)[0].to_pylist() if run else [],
            shown=_SHOWN,
            characters=_CHARACTERS,
            own_file=taken and taken.grid and verdicts.suffix(upload, taken),
            taken=taken,
            others=[] if progress.active else others(upload, run_id),
            rows=len(taken.rows) if taken else 0,
            unread=len(taken.problems) if taken else 0,
        )

    @pages.get("/{upload_id}/runs/{run_id}/verdicts")
    def with_verdicts(upload_id: str, run_id: str) -> Response:
        upload, taken = find(upload_id, run_id)
        name = f"{Path(upload.files[0].removesuffix('.gz')).stem} with verdicts"
        if not (taken and taken.grid):
            return run_file(desk.bench, run_id, "results.xlsx", f"{name}.xlsx")
        write = partial(verdicts.write_verdicts, uploads, upload, run_id, taken)
        return download(name + verdicts.suffix(upload, taken), write)
