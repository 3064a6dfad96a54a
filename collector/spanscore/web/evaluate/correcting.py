"""The table in which people read what a model wrote, and correct it."""

import re
from hashlib import sha256
from math import ceil
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from starlette.datastructures import FormData

from spanscore.analysis.stored_run import find_run
from spanscore.analysis.uploads.cells import Cells, as_typed
from spanscore.analysis.uploads.reading import read
from spanscore.analysis.uploads.upload import WRITABLE
from spanscore.errors import SpanscoreError
from spanscore.web.evaluate.desk import MAX_FORM_BYTES, Desk, typed_form
from spanscore.web.evaluate.setting_up import setup_page
from spanscore.web.links import url
from spanscore.web.responses import redirect

ROWS_A_PAGE = 25
LONGEST_TO_EDIT = 32_767  # as in Excel

# The last part is the digest of what was shown. A cell that still has it was not typed in, and so
# cannot undo what a model or another tab has written since.
_CELL = re.compile(r"cell\.([0-9a-f]{16})\.(output|expected_output)\.(\w+)")
_PAGE = re.compile(r"[1-9][0-9]{0,6}")


def add_routes(pages: APIRouter, desk: Desk) -> None:
    uploads = desk.uploads

    @pages.get("/{upload_id}/rows")
    def table(upload_id: str, page: Annotated[int, Query(ge=1)] = 1) -> Response:
        upload = uploads.get(upload_id)
        if not upload.has_rows or not (rows := read(uploads, upload).rows):
            return redirect(url("/evaluate", upload.id))
        # Each part's last writing, asked after before the cells are, lest it end in between.
        last = {step: run_id for run_id, step in upload.runs.items() if step != "grade"}
        writing = [
            (part, run_id, desk.progress(upload, run_id), desk.can_resume(run_id))
            for part, run_id in last.items()
        ]
        found = (find_run(uploads.store, run_id, problems_per_stage=1) for run_id in last.values())
        cells, count = Cells(uploads, upload), ceil(len(rows) / ROWS_A_PAGE)
        start = (min(page, count) - 1) * ROWS_A_PAGE
        shown = rows[start : start + ROWS_A_PAGE]
        return desk.page(
            "rows.html",
            upload,
            live=any(progress.active for _, _, progress, _ in writing),
            writing=writing,
            reports=[report for report in found if report and report.finished],
            rows=[(row, {part: cells.of(row, part) for part in WRITABLE}) for row in shown],
            lacking=[p for p in WRITABLE if any(cells.of(row, p).is_empty for row in rows)],
            total=len(rows),
            start=start,
            number=min(page, count),
            count=count,
            digest=_digest,
            longest=LONGEST_TO_EDIT,
        )

    @pages.post("/{upload_id}/rows", max_body_size=MAX_FORM_BYTES)
    def correct(upload_id: str, form: Annotated[FormData, Depends(typed_form)]) -> Response:
        typed: dict[Any, str] = {
            (cell[2], cell[1]): as_typed(str(text))
            for name, text in form.items()
            if (cell := _CELL.fullmatch(name)) and cell[3] != _digest(str(text))
        }
        upload = uploads.get(upload_id)
        if typed and upload.has_rows:
            rows = read(uploads, upload).rows
            with uploads.lock:  # so that a deletion leaves none behind
                Cells(uploads, uploads.get(upload_id)).correct(typed, rows)
        then: Any = str(form.get("then", ""))
        if then == "stay":
            return Response(status_code=204)
        if _PAGE.fullmatch(then):
            return redirect(url("/evaluate", upload.id, "rows", page=then))
        try:
            if then in WRITABLE:
                return desk.go_on(upload, then)
        except SpanscoreError as error:
            return setup_page(desk, upload, error)
        return redirect(url("/evaluate", upload.id) + "#grading")


def _digest(text: str | None) -> str:
    return sha256(as_typed(text).encode(errors="replace")).hexdigest()[:16]
