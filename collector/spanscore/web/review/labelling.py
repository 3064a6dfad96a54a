"""Labelling a queue's items, one at a time. No page shows a verdict before the person's answer."""

from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from spanscore.analysis.review import reading
from spanscore.analysis.review.desk import Desk, item_of
from spanscore.analysis.review.progress import Progress
from spanscore.evals.packs.task import MAX_TEXT
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.review.evidence import evidence_of
from spanscore.web.workbench import Workbench

_COOKIE = "spanscore_reviewer"
_A_YEAR = 365 * 86_400


class Answered(BaseModel):
    item: str
    rater: str
    answers: dict[str, str | list[str]] | None  # None skips it
    note: Annotated[str, Field(max_length=MAX_TEXT)] = ""


def reviewer(request: Request) -> str:
    return unquote(request.cookies.get(_COOKIE, ""))


def router(bench: Workbench, desk: Desk) -> APIRouter:
    pages, store = APIRouter(prefix="/review"), bench.store

    @pages.post("/start")
    def start(name: str, rater: Annotated[str, Form()] = "") -> Response:
        response, known_as = redirect(url("/review/label", name=name)), desk.rater_named(rater)
        path = bench.options.access.prefix or "/"
        response.set_cookie(_COOKIE, quote(known_as, safe=""), _A_YEAR, path=path, httponly=True)
        return response

    @pages.get("/label")
    def label(request: Request, name: str, item: str = "", after: str = "") -> Response:
        """`item` is one to answer again, and `after` the one that was just answered."""
        queue = desk.queue(name)
        if not (rater := reviewer(request)):
            return redirect(url("/review/queue", name=name))
        shown, progress = (
            (item_of(queue, item), Progress(store, queue)) if item else desk.next_for(queue, rater)
        )
        last = item_of(queue, after) if after else None
        said, _ = reading.own_answers(store, queue, last, rater) if last else ({}, None)
        given, note = reading.own_answers(store, queue, shown, rater) if shown else ({}, None)
        return bench.page(
            "review/label.html",
            queue=queue,
            rater=rater,
            item=shown,
            evidence=evidence_of(store, shown) if shown else None,
            given=given,
            note=note,
            last=last,
            said=said,
            stages_said=reading.stages_answers(store, queue, last) if last and said else [],
            labelled=progress.by_rater().get(rater, (0, 0))[0],
            left=len(progress.open_to(rater)),
        )

    @pages.post("/label", status_code=204)
    def answer(name: str, answered: Answered) -> None:
        queue, rater = desk.queue(name), desk.rater_named(answered.rater)
        item = item_of(queue, answered.item)
        if answered.answers is None:
            desk.skip(queue, item, rater)
        else:
            desk.answer(queue, item, rater, answered.answers, answered.note.strip())

    return pages
