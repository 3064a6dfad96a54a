from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from spanscore.analysis.lookup import find_trace
from spanscore.web.traces.waterfall import waterfall
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, store, page = APIRouter(), bench.store, bench.page

    @pages.get("/traces/{trace_id}")
    def trace(trace_id: str, span: str = "") -> HTMLResponse:
        report = find_trace(store, trace_id)
        if report is None:
            advice = f"This store has no trace “{trace_id}”. It may not have arrived yet."
            return page("problem.html", 404, title="Trace not found", advice=advice)
        return page(
            "traces/trace.html",
            trace=report.trace,
            scores=report.scores,
            session_scores=report.session_scores,
            rows=waterfall(report, span.lower()),
        )

    return pages
