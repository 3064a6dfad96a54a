"""The parts of a section that load on request: more entries, and more of a long text."""

from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Query, Response

from spanscore.analysis.browsing.judging import ScoreKey
from spanscore.analysis.browsing.reader import TraceReader
from spanscore.errors import SpanscoreError
from spanscore.web.responses import plain_text
from spanscore.web.traces.contents import span_sections
from spanscore.web.traces.scores import details_section, judging_of
from spanscore.web.traces.sections import MORE_CHARACTERS, Section
from spanscore.web.traces.transcript import exchange_of, steps_of, transcript_of
from spanscore.web.workbench import Workbench

T = TypeVar("T")
Place = Annotated[int, Query(ge=0, le=10**12)]

_OF_A_TRACE = {"exchange": exchange_of, "steps": steps_of, "transcript": transcript_of}
_OF_A_SCORE = {"judging": judging_of, "details": details_section}


def still_there(thing: T | None) -> T:
    if thing is None:
        raise SpanscoreError("That is no longer in the store as it was. Reload the page.")
    return thing


def router(bench: Workbench, reader: TraceReader) -> APIRouter:
    parts = APIRouter(prefix="/traces/parts")

    def find(
        section: str,
        trace: str = "",
        span: str = "",
        run: str = "",
        stage: str = "",
        item: str = "",
    ) -> Section:
        if section in _OF_A_SCORE:
            return _OF_A_SCORE[section](bench.store, ScoreKey(run, stage, item, span))
        whole = still_there(reader.trace(trace))
        if section in _OF_A_TRACE:
            return _OF_A_TRACE[section](whole)
        of_span = span_sections(whole, still_there(whole.span(span)))
        return still_there(next((one for one in of_span if one.key == section), None))

    @parts.get("/entries")
    def entries(found: Annotated[Section, Depends(find)], start: Place = 0) -> Response:
        return bench.page("traces/parts/entries.html", part=found, start=start)

    @parts.get("/text")
    def text(found: Annotated[Section, Depends(find)], entry: Place, start: Place = 0) -> Response:
        """From the start, it is all of the text and nothing else."""
        whole = still_there(found.entries[entry].text if entry < len(found.entries) else None)
        if not start:
            return plain_text(whole)
        piece = whole[start : start + MORE_CHARACTERS]
        return bench.page(
            "traces/parts/text.html", part=found, at=entry, piece=piece, end=start + len(piece)
        )

    return parts
