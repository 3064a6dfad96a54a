"""Pages that are a report and little else: a campaign, a history, and failure groups."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from spanscore.analysis.campaign import campaign_report
from spanscore.analysis.campaign.names import varying
from spanscore.analysis.diagnosis import diagnose_runs, diagnosis_report
from spanscore.analysis.history import history_report, pack_history
from spanscore.analysis.history.grouping import COMPARABLE
from spanscore.analysis.listing import packs_with_runs
from spanscore.evals.campaigns import stored_campaign
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.runs.downloads import REPORT_FILES, ReportFile, report_file
from spanscore.web.runs.finding import not_found, run_heading
from spanscore.web.workbench import Workbench

_MOST_RUNS = 200
_GROUPINGS = {
    "Same scoring and data": COMPARABLE,
    "Same scoring": ("scoring", "variant"),
    "Pack version": ("version",),
    "Git branch": ("branch",),
}

Names = Annotated[tuple[str, ...], Query(max_length=_MOST_RUNS)]


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(), bench.store

    @pages.get("/campaigns/{name}")
    def campaign(name: str, across: str = "", download: ReportFile | None = None) -> Response:
        if not (found := stored_campaign(store, name)):
            return not_found(bench, "campaign", name)
        axes = varying([cell.variant for cell in found.cells])
        across = next(axis for axis in (across, "prompt", "model", *axes) if axis in axes)
        report = campaign_report(store, found.campaign_id, across)
        if download:
            return report_file(report, found.campaign_id, download)
        return bench.page(
            "runs/campaign.html",
            campaign=found,
            report=report,
            files=REPORT_FILES,
            axes=axes,
            across=across,
            live=any(cell.state == "pending" for cell in found.cells),
        )

    @pages.get("/history")
    def history(pack: str = "", by: Names = (), download: ReportFile | None = None) -> Response:
        if not pack:
            return redirect(url("/runs"))
        if pack not in packs_with_runs(store):  # or else it would be taken for a file's name
            return not_found(bench, "run of the pack", pack)
        query = "FROM runs WHERE pack = $pack AND (live OR finished_at IS NOT NULL) LIMIT 1"
        if not store.query(query, {"pack": pack}).num_rows:
            return bench.problem("No history yet", f"No run of “{pack}” has finished.", 404)
        found = pack_history(store, pack, by=by, limit=_MOST_RUNS)
        if download:
            return report_file(history_report(found), f"{pack}-history", download)
        return bench.page(
            "runs/history.html",
            history=found,
            report=history_report(found),
            files=REPORT_FILES,
            groupings=_GROUPINGS,
        )

    @pages.get("/diagnose")
    def diagnose(run: Names = (), download: ReportFile | None = None) -> Response:
        if not run:
            return bench.problem("No run is chosen", "Tick one or more in the list of runs.")
        for name in run:
            if not (run_heading(store, name) or stored_campaign(store, name)):
                return not_found(bench, "run", name)
        found = diagnose_runs(store, run)
        if download:
            return report_file(diagnosis_report(found), "failure-groups", download)
        return bench.page(
            "runs/diagnosis.html",
            run=run_heading(store, found.run_ids[0]) if len(found.run_ids) == 1 else None,
            names=run,
            report=diagnosis_report(found),
            files=REPORT_FILES,
        )

    return pages
