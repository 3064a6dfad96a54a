from fastapi import APIRouter

from spanscore.analysis.review.desk import Desk
from spanscore.web.review import files, labelling, queues
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, desk = APIRouter(), Desk(bench.store)
    for part in (queues.router(bench, desk), labelling.router(bench, desk), files.router(bench)):
        pages.include_router(part)
    return pages
