"""One trace's page."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from spanscore.analysis.browsing import matching
from spanscore.analysis.browsing.reader import TraceReader
from spanscore.analysis.dataset.collection import collected
from spanscore.analysis.labels.reading import labels_of
from spanscore.trace.span import Span
from spanscore.trace.trace import Trace
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.traces.contents import call_of, span_sections
from spanscore.web.traces.listing import Wanted
from spanscore.web.traces.parts import Place, still_there
from spanscore.web.traces.scores import Scores
from spanscore.web.traces.transcript import exchange_of
from spanscore.web.traces.waterfall import ROWS_AT_ONCE, Show, Waterfall
from spanscore.web.workbench import Workbench


def router(bench: Workbench, reader: TraceReader) -> APIRouter:
    pages, store = APIRouter(prefix="/traces/{trace_id}"), bench.store

    @pages.get("")
    def page(
        trace_id: str,
        wanted: Wanted,
        span: str = "",
        show: Show = "",
        find: str = "",
        end: str = "",
    ) -> Response:
        """`wanted` is the list that it was opened from, and `end` the end of it that was met."""
        if not (report := reader.report(trace_id)):
            advice = f"This store has no trace “{trace_id}”. It may not have arrived yet."
            return bench.problem("Trace not found", advice, 404)
        trace, asked = report.trace, report.trace.span(span.lower())
        waterfall = Waterfall(report, show, find, asked)
        chosen = asked or waterfall.opening_span()
        start = waterfall.start_for(chosen)
        scores = Scores(store, report.scores)
        return bench.page(
            "traces/trace.html",
            **_of_span(trace, chosen, scores),
            exchange=exchange_of(trace),
            labels=labels_of(store, trace.trace_id, trace.session_id),
            session_scores=Scores(store, report.session_scores),
            waterfall=waterfall,
            shown=range(start, start + ROWS_AT_ONCE),
            view={"show": waterfall.show, "find": find},
            listed=wanted.query(),
            end=end,
            datasets=collected(store),
        )

    @pages.get("/span")
    def span_part(trace_id: str, span: str) -> Response:
        report = still_there(reader.report(trace_id))
        chosen = still_there(report.trace.span(span))
        own = [score for score in report.scores if span in (score.span_id, score.blamed_span_id)]
        context = _of_span(report.trace, chosen, Scores(store, own))
        return bench.page("traces/parts/span.html", **context)

    @pages.get("/rows")
    def rows_part(
        trace_id: str, start: Place, upwards: bool = False, show: Show = "", find: str = ""
    ) -> Response:
        report = still_there(reader.report(trace_id))
        ends = (max(start - ROWS_AT_ONCE, 0), start) if upwards else (start, start + ROWS_AT_ONCE)
        return bench.page(
            "traces/parts/rows.html",
            trace=report.trace,
            waterfall=Waterfall(report, show, find),
            shown=range(*ends),
            view={"show": show, "find": find},
            upwards=upwards,
        )

    @pages.get("/{step}")
    def neighbour(trace_id: str, step: Literal["newer", "older"], wanted: Wanted) -> Response:
        """Looked for only when it is asked for, since a search can be slow."""
        before, after = (trace_id, "") if step == "older" else ("", trace_id)
        found = matching(store, wanted, 1, before=before, after=after)
        place = url("/traces", *found or [trace_id], **wanted.query(), end="" if found else step)
        return redirect(place)

    return pages


def _of_span(trace: Trace, span: Span, scores: Scores) -> dict[str, Any]:
    return {
        "trace": trace,
        "span": span,
        "call": call_of(trace, span),
        "parts": span_sections(trace, span),
        "scores": scores,
    }
