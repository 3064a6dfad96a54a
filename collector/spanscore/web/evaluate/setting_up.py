"""The one form that says what to read, what a model should write, and how to grade."""

import os
from dataclasses import replace
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Response
from starlette.datastructures import FormData, UploadFile

from spanscore.analysis.uploads import bbq, packs
from spanscore.analysis.uploads.cells import Cells, as_typed
from spanscore.analysis.uploads.reading import read
from spanscore.analysis.uploads.upload import WRITABLE, Choices, How, Step, Upload
from spanscore.errors import SpanscoreError
from spanscore.evals.datasets.columns import PARTS
from spanscore.evals.datasets.pages import Split
from spanscore.web.evaluate.arriving import descriptions, with_pack_file
from spanscore.web.evaluate.desk import MAX_FORM_BYTES, Desk, typed_form
from spanscore.web.links import url
from spanscore.web.packs.library import pack_texts
from spanscore.web.responses import redirect
from spanscore.web.stage_forms import read_stages, stage_editor

_ROWS_SHOWN, _PROBLEMS_SHOWN = 5, 100
_TEXTS = ("sheet", "context", "criteria", "pack", "judge", "model")
_ONLY_FOR = {
    "bbq": ("bbq",),
    "fdl": ("table",),
    **dict.fromkeys(("agent-health", "tool-use", "conversation"), ("traces",)),
}
_ONE_OF = {"how": get_args(How), "split": get_args(Split)}


def setup_page(desk: Desk, upload: Upload, error: object = "") -> Response:
    bench, choices = desk.bench, upload.choices
    offered = {
        name: about
        for name, about in descriptions().items()
        if name == choices.pack or upload.kind in _ONLY_FOR.get(name, ("table", "pages", "traces"))
    }
    return desk.page(
        "setup.html",
        upload,
        400 if error else 200,
        error=desk.uploads.plainly(upload, error),
        choices=choices,
        data=_data(desk, upload) if upload.has_rows else None,
        answer_files=bbq.answers_among(desk.uploads.paths(upload)) if upload.kind == "bbq" else (),
        packs=offered | dict.fromkeys(pack_texts(bench), "Saved under Packs."),
        stages=stage_editor(choices.stages),
        default_judge=packs.default_judge(bench.overrides),
        default_model=os.environ.get("MODEL", "").strip(),
    )


def add_routes(pages: APIRouter, desk: Desk) -> None:
    uploads = desk.uploads

    @pages.get("/{upload_id}")
    def setup(upload_id: str) -> Response:
        return setup_page(desk, uploads.get(upload_id))

    @pages.post("/{upload_id}", max_body_size=MAX_FORM_BYTES)
    def save(upload_id: str, form: Annotated[FormData, Depends(typed_form)]) -> Response:
        upload = desk.choose(upload_id, lambda choices: _chosen(choices, form))
        try:
            if isinstance(file := form.get("pack_file"), UploadFile) and file.filename:
                upload = desk.choose(upload_id, lambda old: with_pack_file(desk, old, file))
            then: Any = form.get("then")
            if then in get_args(Step):
                return desk.go_on(upload, then)
        except SpanscoreError as error:
            return setup_page(desk, upload, error)
        if then == "stay":
            return Response(status_code=204)
        return redirect(url("/evaluate", upload.id, *["rows"] * (then == "rows")))


def _chosen(old: Choices, form: FormData) -> Choices:
    """What the form does not have stays as it was."""
    given: dict[str, Any] = {name: as_typed(str(form[name])) for name in _TEXTS if name in form}
    given |= {name: form[name] for name, known in _ONE_OF.items() if form.get(name) in known}
    if "how" in form:
        given["stages"] = read_stages(form)
    if form.get("sheet") != form.get("columns_of"):  # Another sheet has other columns.
        given["columns"] = {}
    elif "column.input" in form:
        given["columns"] = {part: as_typed(str(form.get(f"column.{part}", ""))) for part in PARTS}
    return replace(old, **given)


def _data(desk: Desk, upload: Upload) -> dict[str, Any]:
    reading, cells = read(desk.uploads, upload), Cells(desk.uploads, upload)
    states = {part: [cells.of(row, part) for row in reading.rows] for part in WRITABLE}
    return {
        "reading": reading,
        "error": reading.error and desk.uploads.plainly(upload, reading.error),
        "problems": [
            (line, desk.uploads.plainly(upload, problem))
            for line, problem in reading.problems[:_PROBLEMS_SHOWN]
        ],
        "first": [(row.line, cells.item(row)) for row in reading.rows[:_ROWS_SHOWN]],
        "empty": {part: sum(cell.is_empty for cell in all_) for part, all_ in states.items()},
        "written": {
            part: sum(cell.source == "model" for cell in all_) for part, all_ in states.items()
        },
    }
