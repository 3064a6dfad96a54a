"""The list of traces."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from pydantic import ValidationError

from spanscore.analysis.browsing import Choices, TraceFilter, described, matching
from spanscore.analysis.browsing.filters import Outcome
from spanscore.analysis.dataset.collection import collected
from spanscore.errors import SpanscoreError, SqlError
from spanscore.web.access import conditions
from spanscore.web.workbench import Workbench

TRACES_A_PAGE = 50

_MENDS = {
    "outcome": f"choose from {', '.join(get_args(Outcome))}",
    "plain": "give true or false",
}


def _wanted(request: Request) -> TraceFilter:
    try:
        wanted = TraceFilter.model_validate(dict(request.query_params), by_name=False)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        mend = _MENDS.get(name, first["msg"])
        raise SpanscoreError(f"The filter {name} cannot be “{first['input']}”: {mend}.") from None
    conditions.check(wanted)
    return wanted


Wanted = Annotated[TraceFilter, Depends(_wanted)]


def router(bench: Workbench) -> APIRouter:
    pages, store, choices = APIRouter(), bench.store, Choices(bench.store)

    def page_of(wanted: TraceFilter, before: str, after: str) -> dict[str, Any]:
        ids = matching(store, wanted, TRACES_A_PAGE + 1, before=before, after=after)
        goes_on, ids = len(ids) > TRACES_A_PAGE, ids[:TRACES_A_PAGE]
        if after and not goes_on:
            return page_of(wanted, "", "")
        return {
            "traces": described(store, ids[::-1] if after else ids, wanted),
            "has_newer": bool(before or after),
            "has_older": bool(after) or goes_on,
        }

    @pages.get("/traces")
    def traces(wanted: Wanted, before: str = "", after: str = "", paused: bool = False) -> Response:
        try:
            found, error = page_of(wanted, before, after), None
        except SqlError as problem:
            found, error = {"traces": [], "has_newer": False, "has_older": False}, str(problem)
        return bench.page(
            "traces/list.html",
            400 if error else 200,
            **found,
            error=error,
            listed=wanted.query(),
            choices={"outcome": get_args(Outcome)} | choices.current(),
            datasets=collected(store),
            paused=paused,
            live=not (paused or error or found["has_newer"]),
        )

    return pages
