"""Evaluating with no code: bring files, say how to grade them, see the cost, get verdicts."""

from fastapi import APIRouter

from spanscore.web.evaluate import arriving, correcting, results, setting_up, starting
from spanscore.web.evaluate.desk import Desk
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, desk = APIRouter(prefix="/evaluate"), Desk(bench)
    for part in (arriving, setting_up, correcting, starting, results):
        part.add_routes(pages, desk)
    return pages
