from fastapi import APIRouter
from fastapi.responses import FileResponse

from spanscore.analysis.reports.page import BLOCKS_CSS
from spanscore.web.runs import analyses, comparing, listing, one_run
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()
    for part in (listing, one_run, comparing, analyses):
        pages.include_router(part.router(bench))

    @pages.get("/static/blocks.css")
    def style() -> FileResponse:
        return FileResponse(BLOCKS_CSS)

    return pages
