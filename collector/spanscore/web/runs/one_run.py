"""A run: its figures, its items, and one of them."""

import json
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from spanscore.analysis.item_search import search_items, stages_of
from spanscore.analysis.reports.files import write_file
from spanscore.analysis.reports.run.editions import page_blocks
from spanscore.analysis.reports.run.items import read_item, tries_of
from spanscore.evals.result import Outcome
from spanscore.web import responses
from spanscore.web.progress import progress_of
from spanscore.web.runs.downloads import RUN_FILES, run_file
from spanscore.web.runs.finding import not_found, run_heading
from spanscore.web.runs.paging import PAGE_SIZE, PageNumber, Paging, skipped
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(), bench.store

    @pages.get("/runs/{name}")
    def overview(name: str, download: str = "") -> Response:
        if not (run := run_heading(store, name)):
            if not (progress := progress_of(bench, name)):
                return not_found(bench, "run", name)
            # One that has only just ended is in the store by now.
            if not (run := run_heading(store, name)):
                if progress.state == "finished":
                    return not_found(bench, "run", name)
                return bench.page("runs/starting.html", run_id=name, progress=progress)
        if download:
            return run_file(bench, run.run_id, download)
        progress = progress_of(bench, run.run_id)
        if run.live:
            going = run.run_id in store.live_runs()
        else:
            going = not run.finished and (progress is None or progress.state == "finished")
        going |= bool(progress and progress.active)
        figures, origin = page_blocks(store, run.run_id)
        return bench.page(
            "runs/run.html",
            run=run,
            files=RUN_FILES,
            progress=progress,
            live=going,
            figures=figures,
            origin=origin,
        )

    @pages.get("/runs/{name}/items")
    def items(
        name: str,
        outcome: Outcome | Literal[""] = "",
        stage: str = "",
        q: Annotated[str, Query(max_length=1000)] = "",
        page: PageNumber = 1,
    ) -> Response:
        if not (run := run_heading(store, name)):
            return not_found(bench, "run", name)
        found = search_items(
            store,
            run.run_id,
            outcome=outcome or None,
            stage=stage or None,
            text=q.strip(),
            newest_first=run.live,
            skip=skipped(page),
            limit=PAGE_SIZE,
        )
        total = found.counts[outcome] if outcome else sum(found.counts.values())
        return bench.page(
            "runs/items.html",
            run=run,
            files=RUN_FILES,
            found=found,
            paging=Paging(page, total),
            stages=stages_of(store, run.run_id),
            asked={"outcome": outcome, "stage": stage, "q": q},
        )

    @pages.get("/runs/{name}/item")
    def item(
        name: str, id: str, repeat: int | None = None, download: Literal["item.json"] | None = None
    ) -> Response:
        if not (run := run_heading(store, name)):
            return not_found(bench, "run", name)
        if not (found := read_item(store, run.run_id, id, repeat)):
            return not_found(bench, "item", id if repeat is None else f"{id}, try {repeat + 1}")
        if download:
            text = json.dumps(found, indent=2, ensure_ascii=False) + "\n"
            return responses.download(f"{id}.json", lambda path: write_file(path, text))
        tries = tries_of(store, run.run_id, id)
        return bench.page("runs/item_page.html", run=run, item=found, tries=tries)

    return pages
