from fastapi import APIRouter

from spanscore.analysis.browsing.reader import TraceReader
from spanscore.web.traces import datasets, detail, listing, parts, sessions
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, reader = APIRouter(), TraceReader(bench.store)
    for area in (listing, sessions, datasets):
        pages.include_router(area.router(bench))
    pages.include_router(parts.router(bench, reader))  # first, or "parts" would be a trace's id
    pages.include_router(detail.router(bench, reader))
    return pages
