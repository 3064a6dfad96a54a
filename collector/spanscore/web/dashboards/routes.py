"""The dashboards' pages, and the one that says how to connect an agent."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from spanscore.analysis.alerts.headlines import headlines
from spanscore.evals.digests import digest
from spanscore.web.console.addresses import console_url
from spanscore.web.dashboards.catalogue import Catalogue, address_of, key_of
from spanscore.web.dashboards.census import Census, take_census
from spanscore.web.dashboards.filling import FilledPanel, Source, fill
from spanscore.web.dashboards.frameworks import FRAMEWORKS
from spanscore.web.dashboards.relations import FILTERS, takes
from spanscore.web.dashboards.scope import Choice, Chosen, Scope
from spanscore.web.dashboards.snapshots import Snapshots
from spanscore.web.dashboards.spec import Dashboard, as_yaml
from spanscore.web.dashboards.time_range import RANGES
from spanscore.web.links import url
from spanscore.web.responses import download, redirect
from spanscore.web.workbench import Workbench

_OLD_ENOUGH_TO_SAY = timedelta(seconds=5)


class View(NamedTuple):
    taken: datetime
    scope: Scope
    census: Census
    panels: list[FilledPanel]


def router(bench: Workbench) -> APIRouter:
    pages, store, duties = APIRouter(), bench.store, bench.duties
    catalogue = Catalogue(store, bench.options.dashboards)
    snapshots = Snapshots[View]()

    def view_of(dashboard: Dashboard, choice: Choice) -> View:
        taken = datetime.now(UTC)
        source = Source(store, bench.vitals, choice.resolve(store, dashboard.range))
        return View(taken, source.scope, take_census(source), fill(dashboard, source))

    def guide(request: Request, framework: str, *, first_run: bool) -> Response:
        access = bench.options.access
        origin = access.public_origin or str(request.base_url).rstrip("/")
        return bench.page(
            "dashboards/first_run.html",
            first_run=first_run,
            endpoint=origin + url("/").rstrip("/"),
            needs_token=not access.keyring.is_open,
            frameworks=FRAMEWORKS,
            chosen=FRAMEWORKS.get(framework),
            rejections=bench.intake.rejections(),
        )

    @pages.get("/")
    def overview(request: Request, choice: Chosen, framework: str = "") -> Response:
        if not store.query("SELECT 1 FROM spans LIMIT 1").num_rows:
            return guide(request, framework, first_run=True)
        return show("overview", choice)

    @pages.get("/connect")
    def connect(request: Request, framework: str = "") -> Response:
        return guide(request, framework, first_run=False)

    @pages.get("/dashboards/{name}")
    def show(name: str, choice: Chosen) -> Response:
        dashboards = catalogue.all()
        if (dashboard := dashboards.get(name)) is None:
            return bench.problem("Dashboard not found", f"There is no dashboard “{name}”.", 404)
        edition = digest(repr(dashboard))
        view = snapshots.get((edition, choice), lambda: view_of(dashboard, choice))
        is_filtered = any(takes(filled.query, *FILTERS) for filled in view.panels)
        return bench.page(
            "dashboards/dashboard.html",
            **view._asdict(),
            name=name,
            headlines=headlines(store),
            monitors=duties.alerts.monitors.values() if duties else (),
            dashboard=dashboard,
            dashboards=dashboards,
            edition=edition[:12],
            address_of=address_of,
            console_url=console_url,
            choice=choice,
            ranges=RANGES,
            is_filtered=is_filtered,
            is_old=datetime.now(UTC) - view.taken > _OLD_ENOUGH_TO_SAY,
            key_of=key_of if name.startswith("saved-") and catalogue.saved.get(name) else None,
            unsettled=0 if view.census.counts["shown"] else store.unsettled(),
            warnings=duties.scoring.health.warnings() if duties else [],
            rejections=bench.intake.rejections(),
        )

    @pages.get("/dashboards/{name}/download")
    def download_saved(name: str) -> Response:
        if (saved := catalogue.saved.get(name)) is None:
            return bench.problem("Dashboard not found", f"“{name}” is no saved dashboard.", 404)
        text = as_yaml(saved.title, saved.panels)
        return download(f"{saved.title}.yaml", lambda path: path.write_text(text, "utf-8"))

    @pages.post("/dashboards/{name}/remove")
    def remove(name: str, panel: Annotated[str, Form()]) -> Response:
        return redirect(address_of(name if catalogue.remove(name, panel) else "overview"))

    @pages.post("/dashboards/{name}/delete")
    def delete(name: str) -> Response:
        catalogue.saved.delete(name)
        return redirect(url("/"))

    return pages
