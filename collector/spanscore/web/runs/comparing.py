"""Two runs, or two slices of traffic, side by side."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from spanscore.analysis.comparison import compare, comparison_report
from spanscore.analysis.comparison.outputs import side_by_side
from spanscore.analysis.comparison.sides import Sides, run_sides, slice_sides
from spanscore.analysis.comparison.slices import is_condition, is_sql, usual_slices
from spanscore.analysis.listing import packs_with_runs
from spanscore.errors import SpanscoreError, StoreError
from spanscore.evals.gates.baseline import run_as_baseline
from spanscore.evals.sources import Filter
from spanscore.store.api import Store
from spanscore.web.access.visitor import refuse_own_sql
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.runs.downloads import REPORT_FILES, ReportFile, report_file
from spanscore.web.runs.finding import run_heading
from spanscore.web.runs.paging import PageNumber, Paging
from spanscore.web.workbench import Workbench

_SLICE_SECONDS = 30
_RECENT = """
SELECT run_id, pack, pack_version, array_to_string(variant ->> '$.*', ' · ') AS variant FROM runs
WHERE rerun_of IS NULL ORDER BY started_at DESC LIMIT 200"""


class Asked(BaseModel):
    a: str = ""
    b: str = ""
    run: list[str] = []  # two that were ticked in the list, in any order
    pack: str = ""
    where: str = ""
    since: date | Literal[""] = ""
    allow_changed_scoring: bool = False
    show: Literal["broken", "fixed"] | None = None
    page: PageNumber = 1
    download: ReportFile | None = None

    @property
    def of_traffic(self) -> bool:
        return is_condition(self.a) or is_condition(self.b)

    @property
    def query(self) -> dict[str, Any]:
        """What names the comparison, as against a view of it."""
        return self.model_dump(exclude={"run", "show", "page", "download"}, exclude_defaults=True)


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(), bench.store

    def choice(asked: Asked, problem: str = "") -> Response:
        return bench.page(
            "runs/choose.html",
            400 if problem else 200,
            asked=asked,
            problem=problem,
            runs=store.query(_RECENT).to_pylist(),
            packs=packs_with_runs(store),
            slices=usual_slices(store),
        )

    @pages.get("/compare")
    def comparison(asked: Annotated[Asked, Query()]) -> Response:
        if asked.run:
            return redirect(_address_of(store, asked.run))
        if asked.where.strip() or is_sql(asked.a) or is_sql(asked.b):
            refuse_own_sql("Write each slice like version=1.4.")
        if not (asked.a and asked.b):
            return choice(asked)
        try:
            sides = _sides(store, asked)
        except StoreError:
            raise
        except SpanscoreError as error:
            return choice(asked, str(error).replace("Give --pack", "Choose one"))
        scoring = [change for change in sides.changes if change.axis == "scoring"]
        if scoring and not asked.allow_changed_scoring:
            return bench.page("runs/rescored.html", asked=asked, sides=sides, changes=scoring)
        found = compare(store, sides, allow_changed_scoring=True)
        if asked.download:
            return report_file(comparison_report(found), "comparison", asked.download)
        how = asked.show or ("fixed" if found["fixed"] and not found["broken"] else "broken")
        paging = Paging(asked.page, len(found[how]))
        return bench.page(
            "runs/comparison.html",
            asked=asked,
            files=REPORT_FILES,
            report=comparison_report(found, items=False),
            how=how,
            paging=paging,
            pairs=side_by_side(store, found, how, paging.shown),
        )

    return pages


def _address_of(store: Store, ticked: list[str]) -> str:
    """The older run is A. Of more than two, the choice is left to the form."""
    if len(ticked) != 2:
        return url("/compare", b=ticked[0])
    runs = [run for name in ticked if (run := run_heading(store, name))]
    a, b = ticked[::-1] if len(runs) == 2 and runs[0].started_at > runs[1].started_at else ticked
    return url("/compare", a=a, b=b)


def _sides(store: Store, asked: Asked) -> Sides:
    """Not by `read_sides`, which would take a name for a file's."""
    if is_condition(asked.a) and is_condition(asked.b):
        since = datetime.combine(asked.since, time(), UTC) if asked.since else None
        within = Filter(asked.where.strip() or None, since)
        return slice_sides(store, asked.a, asked.b, asked.pack or None, within, _SLICE_SECONDS)
    for name in (asked.a, asked.b):
        if asked.of_traffic and not is_condition(name):
            raise SpanscoreError(f"“{name}” is no slice. Write one like version=1.4.")
        if not (asked.of_traffic or run_heading(store, name)):
            raise SpanscoreError(f"“{name}” is neither a run nor a slice such as version=1.4.")
    return run_sides(run_as_baseline(store, asked.a), run_as_baseline(store, asked.b))
