"""The pages: the overview, and one trace."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from spanscore.store.api import Store
from spanscore.web.dashboards.spec import fill, load_builtin
from spanscore.web.dashboards.time_range import RANGES, TimeRange, choose_range
from spanscore.web.workbench import Workbench

_CENSUS = """
SELECT count(*) FILTER (agent_span_count > 0) AS agent,
    count(*) FILTER (agent_span_count = 0) AS plain,
    count(*) FILTER (agent_span_count > 0 AND start_time IS NULL) AS untimed,
    count(*) FILTER (agent_span_count > 0 AND (start_time < $start OR start_time >= $end))
        AS outside
FROM traces"""
_GAPS = """
SELECT content_gap AS advice, count(*) AS traces FROM traces
WHERE content_gap IS NOT NULL AND start_time >= $start AND start_time < $end
GROUP BY advice ORDER BY traces DESC, advice LIMIT 3"""


def router(bench: Workbench) -> APIRouter:
    pages, store, page = APIRouter(), bench.store, bench.page
    rejections, warnings = bench.intake.rejections, bench.scoring.health.warnings
    dashboard = load_builtin("overview")

    @pages.get("/")
    def overview(
        request: Request, range_name: Annotated[str, Query(alias="range")] = RANGES[0]
    ) -> HTMLResponse:
        if range_name not in RANGES:
            advice = f"There is no range “{range_name}”. The ranges are {', '.join(RANGES)}."
            return page("problem.html", 400, title="Unknown time range", advice=advice)
        shown = choose_range(store, range_name, datetime.now(UTC))
        census = _census(store, shown)
        if not census["agent"]:
            return page(
                "dashboards/first_run.html",
                endpoint=str(request.base_url).rstrip("/"),
                census=census,
                waiting=store.backlog(),
                rejections=rejections(),
            )
        return page(
            "dashboards/dashboard.html",
            title=dashboard.title,
            panels=fill(dashboard, store, shown),
            ranges=RANGES,
            range_name=range_name,
            shown=shown,
            warnings=warnings(),
            gaps=store.query(_GAPS, shown.parameters).to_pylist(),
            census=census,
            rejections=rejections(),
        )

    return pages


def _census(store: Store, shown: TimeRange) -> dict[str, Any]:
    """How many traces there are, and how many of them the panels leave out."""
    return dict(store.query(_CENSUS, shown.parameters).to_pylist()[0])
