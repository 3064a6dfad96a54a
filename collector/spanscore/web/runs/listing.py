"""The list of runs and campaigns."""

from fastapi import APIRouter, Response

from spanscore.analysis.campaign.listing import list_campaigns
from spanscore.analysis.listing import list_runs, packs_with_runs
from spanscore.web.runs.finding import not_found
from spanscore.web.runs.paging import PAGE_SIZE, PageNumber, Paging, skipped
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()

    @pages.get("/runs")
    def runs(pack: str = "", page: PageNumber = 1) -> Response:
        active = bench.background.active()  # first, so that a run that ends now is not missed
        packs = packs_with_runs(bench.store)
        if pack and pack not in packs:
            return not_found(bench, "run of the pack", pack)
        listing = list_runs(bench.store, pack or None, limit=PAGE_SIZE, skip=skipped(page))
        return bench.page(
            "runs/list.html",
            runs=listing.runs,
            paging=Paging(page, skipped(page) + len(listing.runs) + listing.older),
            campaigns=list_campaigns(bench.store, pack or None) if page == 1 else [],
            active=active,
            packs=packs,
            pack=pack,
        )

    return pages
