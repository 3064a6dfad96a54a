"""The parts of a running server that its pages use."""

from dataclasses import dataclass, replace
from typing import Any

from fastapi.responses import HTMLResponse

from spanscore.errors import SpanscoreError
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.settings import Settings
from spanscore.evals.packs import Overrides
from spanscore.evals.runs.background import Background
from spanscore.otlp.intake import Intake
from spanscore.store.api import Store
from spanscore.web.access.visitor import is_admin
from spanscore.web.dashboards.vitals import Vitals
from spanscore.web.duties import Duties
from spanscore.web.lookout import Lookout
from spanscore.web.options import ServerOptions
from spanscore.web.rendering import render


class ForCoordinator(SpanscoreError):
    """One of a lake's collectors was asked for what only its coordinator has."""


@dataclass(frozen=True)
class Workbench:
    options: ServerOptions
    store: Store
    intake: Intake
    lookout: Lookout
    background: Background
    vitals: Vitals
    duties: Duties | None  # a lake's collector has none

    def require_duties(self) -> Duties:
        """The duties, for a page that cannot do without them."""
        if self.duties is None:
            raise ForCoordinator
        return self.duties

    @property
    def packs(self) -> Catalogue:
        return self.require_duties().packs

    @property
    def settings(self) -> Settings:
        return self.require_duties().settings

    @property
    def overrides(self) -> Overrides:
        """For every pack that comes from a browser."""
        return self.options.browser_overrides if is_admin() else self.members_overrides

    @property
    def members_overrides(self) -> Overrides:
        return replace(self.options.browser_overrides, confined=True, without_sql=True)

    def page(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        lookout = self.lookout if self.store.lake() else None
        return render(template, status, notice=self.options.notice, lookout=lookout, **context)

    def problem(self, title: str, advice: str, status: int = 400) -> HTMLResponse:
        return self.page("problem.html", status, title=title, advice=advice)
