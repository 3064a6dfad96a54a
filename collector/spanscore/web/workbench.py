"""The parts of a running server that its pages use."""

from dataclasses import dataclass, replace
from typing import Any

from fastapi.responses import HTMLResponse

from spanscore.analysis.alerts.watcher import Watcher
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.settings import Settings
from spanscore.evals.packs import Overrides
from spanscore.evals.runs.background import Background
from spanscore.otlp.intake import Intake
from spanscore.store.api import Store
from spanscore.web.access.visitor import is_admin
from spanscore.web.dashboards.vitals import Vitals
from spanscore.web.options import ServerOptions
from spanscore.web.rendering import render


@dataclass(frozen=True)
class Workbench:
    options: ServerOptions
    store: Store
    intake: Intake
    scoring: LiveScoring
    background: Background
    vitals: Vitals
    packs: Catalogue
    settings: Settings
    alerts: Watcher

    @property
    def overrides(self) -> Overrides:
        """For every pack that comes from a browser."""
        return self.options.browser_overrides if is_admin() else self.members_overrides

    @property
    def members_overrides(self) -> Overrides:
        return replace(self.options.browser_overrides, confined=True, without_sql=True)

    def page(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        return render(template, status, notice=self.options.notice, **context)

    def problem(self, title: str, advice: str, status: int = 400) -> HTMLResponse:
        return self.page("problem.html", status, title=title, advice=advice)
