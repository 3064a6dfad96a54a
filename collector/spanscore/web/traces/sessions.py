"""The list of sessions, and one session as a conversation."""

from fastapi import APIRouter, Response

from spanscore.analysis.browsing import TraceFilter, described
from spanscore.analysis.browsing import sessions as stored
from spanscore.analysis.dataset.collection import collected
from spanscore.analysis.lookup import session_scores
from spanscore.web.traces.parts import Place
from spanscore.web.traces.scores import Scores
from spanscore.web.traces.transcript import exchange
from spanscore.web.workbench import Workbench

_A_PAGE = 50


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(), bench.store

    @pages.get("/sessions")
    def sessions(id: str = "", start: Place = 0) -> Response:
        if not id:
            found = stored.latest_sessions(store, start, _A_PAGE + 1)
            return bench.page("traces/sessions.html", sessions=found, start=start, step=_A_PAGE)
        if not (totals := stored.session_totals(store, id)):
            advice = f"This store has no session “{id}”. Its traces may not have settled yet."
            return bench.problem("Session not found", advice, 404)
        turns = stored.turns_of(store, id, start, _A_PAGE)
        scores = session_scores(store, id)
        blamed = [score.blamed_span_id for score in scores if score.blamed_span_id]
        return bench.page(
            "traces/session.html",
            session=totals,
            turns=described(store, [turn["trace_id"] for turn in turns], TraceFilter()),
            exchanges={
                t["trace_id"]: exchange(t["trace_id"], t["input"], t["output"]) for t in turns
            },
            scores=Scores(store, scores),
            blamed=stored.traces_of_spans(store, id, blamed),
            datasets=collected(store),
            start=start,
            step=_A_PAGE,
        )

    return pages
