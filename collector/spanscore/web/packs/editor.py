"""The editor: one form, which is sent back with whatever is to be done with its draft."""

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import FormData

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.packs import typed_pack
from spanscore.evals.packs.models import default_models
from spanscore.evals.packs.rewriting import with_keys
from spanscore.evals.runs import trial
from spanscore.web.links import url
from spanscore.web.packs import draft
from spanscore.web.packs.problems import problems_in
from spanscore.web.responses import redirect
from spanscore.web.settings.providers import destination
from spanscore.web.stage_forms import stage_editor
from spanscore.web.workbench import Workbench

_BLANK = 'name: my-pack\nversion: "1.0"\npipeline:\n  - name: has-answer\n    scorer: has_answer\n'
_MOST_FIELDS = 20_000  # 500 stages, with their options


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0, max_fields=_MOST_FIELDS, max_part_size=2 << 20)


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()

    @pages.get("/pack-editor")
    def open_editor(pack: str = "", version: str = "", view: str = "form") -> Response:
        if not pack:
            return _page(bench, _BLANK, view, editing="")
        entry = bench.packs.entries().get(pack)
        texts = (
            {"": entry.text} | {one.version: one.text for one in entry.versions} if entry else {}
        )
        if not entry or version not in texts:
            return bench.problem("Not found", "There is no such pack, or no such version.", 404)
        if entry.origin == "saved":
            return _page(bench, texts[version], view, editing=pack)
        copy = with_keys(texts[version], {"name": f"my-{pack}", "version": "1.0"})
        return _page(bench, copy, view, editing="")

    @pages.post("/pack-editor")
    def act(form: Annotated[FormData, Depends(_form)]) -> Response:
        action, view, editing = (draft.typed(form, name) for name in ("action", "view", "editing"))
        text = draft.text_of(form)
        view = action if action in ("form", "yaml") else view
        try:
            if action == "save":
                return redirect(url("/packs", bench.packs.save(text, replacing=editing)))
            notes = typed_pack(text, bench.overrides).warnings
            tried = None
            if action.startswith("try"):
                # The price that was agreed to is that of this very text.
                may_pay = action == _agreement(text)
                terms = bench.overrides, may_pay, bench.background.scorer_timeout
                tried = bench.background.call(trial.try_pack, text, *terms)
        except SpanscoreError as error:
            return _page(bench, text, view, editing, told=str(error))
        doubts = problems_in(text, "\n".join(notes))
        return _page(
            bench, text, view, editing, tried=tried, doubts=doubts, sound=action == "check"
        )

    return pages


def _agreement(text: str) -> str:
    return f"try {hashlib.sha256(text.encode()).hexdigest()}"


def _page(
    bench: Workbench, text: str, view: str, editing: str, told: str = "", **outcome: Any
) -> Response:
    fields = None
    try:
        fields = draft.fields_of(text) if view == "form" else None
    except PackError as error:
        told = told or str(error)
    problems = problems_in(text, told)
    stages = fields and stage_editor(fields.stages)
    if stages:
        stages["stages"] = [
            stage._replace(problems=[one.message for one in problems if one.part == position])
            for position, stage in enumerate(stages["stages"])
        ]
    entry = bench.packs.entries().get(editing) if editing else None
    return bench.page(
        "packs/editor.html",
        text=text,
        editing=editing,
        is_live=bool(entry and entry.on),
        fields=fields,
        stages=stages,
        levels=draft.LEVELS,
        problems=problems,
        forced_judge=bench.options.judge,
        default_judge=default_models()["JUDGE_MODEL"],
        agreement=_agreement(text),
        destination=destination,
        trial=trial,
        **{"tried": None, "doubts": [], "sound": False} | outcome,
    )
