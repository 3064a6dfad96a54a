"""The SQL console: run a query, download its result, or make a panel of it."""

import time
from functools import cache, partial
from typing import Annotated, Any

import pyarrow as pa
from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response
from pydantic import BaseModel

from spanscore.errors import SpanscoreError, SqlError
from spanscore.web.console import results, schema
from spanscore.web.console.addresses import console_url, query_in_address
from spanscore.web.console.examples import EXAMPLES
from spanscore.web.dashboards.catalogue import Catalogue, address_of
from spanscore.web.dashboards.filling import FilledPanel, Source, fill
from spanscore.web.dashboards.relations import FILTERS, takes
from spanscore.web.dashboards.scope import Choice, Chosen
from spanscore.web.dashboards.spec import (
    PANEL_TYPES,
    WIDTHS,
    Dashboard,
    Panel,
    PanelType,
    Placed,
    Width,
    as_yaml,
)
from spanscore.web.dashboards.time_range import RANGES
from spanscore.web.responses import download, redirect
from spanscore.web.workbench import Workbench

MAX_SHOWN_ROWS = 500
MAX_DOWNLOADED_ROWS = 100_000
TIMEOUT_SECONDS = 30
DEFAULT_DASHBOARD = "My dashboard"

Sql = Annotated[str, Depends(query_in_address)]


class Draft(BaseModel):
    """A query and, once it has a type, the panel to make of it."""

    sql: str = ""
    type: PanelType | None = None
    title: str = ""
    width: Width = "half"
    dashboard: str = DEFAULT_DASHBOARD

    def panel(self, result: pa.Table) -> Panel:
        return Panel(
            title=self.title.strip() or "Untitled",
            type=self.type or results.likely_type(result),
            width=self.width,
            units=results.likely_units(result),
            sql=self.sql.replace("\r\n", "\n").strip() + "\n",
        )


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(), bench.store
    catalogue = Catalogue(store, None)

    def source_of(choice: Choice) -> Source:
        return Source(store, bench.vitals, choice.resolve(store))

    @cache
    def relations() -> list[schema.Relation]:
        return schema.describe(source_of(Choice("15m")))

    def preview(panel: Panel, source: Source) -> FilledPanel:
        return fill(Dashboard(panel.title, [Placed(panel)]), source)[0]

    def answer(draft: Draft, choice: Choice) -> dict[str, Any]:
        source, started = source_of(choice), time.perf_counter()
        result = source.query(draft.sql, MAX_SHOWN_ROWS + 1, TIMEOUT_SECONDS)
        panel = draft.panel(result)
        return {
            "milliseconds": 1000 * (time.perf_counter() - started),
            "scope": source.scope,
            "result": results.as_table(result.slice(0, MAX_SHOWN_ROWS)),
            "is_cut": result.num_rows > MAX_SHOWN_ROWS,
            "panel": panel,
            "filled": preview(panel, source) if draft.type else None,
            "yaml": as_yaml(draft.dashboard or DEFAULT_DASHBOARD, [panel]),
        }

    def page(draft: Draft, choice: Choice, refusal: str | None = None) -> Response:
        found: dict[str, Any] = {"result": None, "filled": None, "error": None}
        try:
            found |= answer(draft, choice) if draft.sql.strip() else {}
        except SqlError as error:
            found["error"] = str(error)
        return bench.page(
            "console/console.html",
            **found,
            draft=draft,
            choice=choice,
            is_scoped=takes(draft.sql, "start", "end", "bucket", "intake", *FILTERS),
            relations=relations(),
            examples=EXAMPLES,
            console_url=console_url,
            ranges=RANGES,
            types=PANEL_TYPES,
            widths=WIDTHS,
            saved=[one.title for one in catalogue.saved.all().values()],
            refusal=refusal,
        )

    @pages.get("/sql")
    def console(draft: Annotated[Draft, Depends()], sql: Sql, choice: Chosen) -> Response:
        return page(draft.model_copy(update={"sql": sql}), choice)

    @pages.post("/sql")
    async def run(request: Request) -> Response:
        """The form is posted, since its query may not fit an address."""
        form = await request.form(max_files=0, max_part_size=2 << 20)
        fields = {name: str(value) for name, value in form.items()}
        return redirect(console_url(fields.pop("sql", "").replace("\r\n", "\n"), **fields))

    @pages.get("/sql/download")
    def download_result(sql: Sql, choice: Chosen, format: results.Format = "csv") -> Response:
        result = source_of(choice).query(sql, MAX_DOWNLOADED_ROWS + 1, TIMEOUT_SECONDS)
        if result.num_rows > MAX_DOWNLOADED_ROWS:
            raise SqlError(
                f"The result has over {MAX_DOWNLOADED_ROWS:,} rows. Narrow the query, or run it "
                f"with: spanscore sql --format {format}"
            )
        return download(f"result.{format}", partial(results.write, result, format))

    @pages.post("/sql/save")
    def save(draft: Annotated[Draft, Form()], choice: Chosen) -> Response:
        title, source = draft.dashboard.strip() or DEFAULT_DASHBOARD, source_of(choice)
        try:
            panel = draft.panel(source.query(draft.sql, 2))
            if error := preview(panel, source).error:
                raise SqlError(error)
            return redirect(address_of(catalogue.add(title, panel), **choice.query))
        except SpanscoreError as error:
            return page(draft, choice, f"Not saved. {error}")

    return pages
