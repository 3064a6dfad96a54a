"""Running a dashboard's queries."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from spanscore.errors import SqlError
from spanscore.evals.labels.correction import corrections
from spanscore.store.api import Store
from spanscore.store.results import rows, to_json
from spanscore.web.dashboards import charts, panels
from spanscore.web.dashboards.records import Record, Units
from spanscore.web.dashboards.relations import SCORES_OF_ALL, expanded, takes
from spanscore.web.dashboards.scope import Scope
from spanscore.web.dashboards.spec import Dashboard, Panel, PanelType, Placed
from spanscore.web.dashboards.vitals import Vitals

MAX_ROWS = 1000
TIMEOUT_SECONDS = 10
_PANELS_AT_A_TIME = 2  # planning a query takes one core, and often longer than running it
_FIRST_SEEN = "SELECT min(first_seen) FROM internal.traces WHERE start_time >= $start"
_SESSION_SCORE = """SELECT 1 FROM internal.scores
    WHERE revision >= $first_seen AND trace_id IS NULL AND session_id IS NOT NULL LIMIT 1"""

_TYPES: dict[PanelType, Callable[[list[Record], Units, Scope], Any]] = {
    "figures": panels.figures,
    "bars": charts.amounts,
    "lines": charts.amounts,
    "rates": charts.rates,
    "outcomes": panels.outcomes,
    "categories": panels.categories,
    "table": panels.table,
    "traces": panels.traces,
}


@dataclass(frozen=True)
class FilledPanel:
    panel: Panel
    query: str
    content: Any = None  # what the panel's type makes of its rows; None if there are none
    error: str | None = None


@dataclass(frozen=True)
class Source:
    """The store and the collector's counters, as a dashboard's queries see them."""

    store: Store
    vitals: Vitals
    scope: Scope

    def query(self, text: str, max_rows: int, timeout: float = TIMEOUT_SECONDS) -> pa.Table:
        parameters = self.parameters
        if takes(text, "intake"):
            parameters["intake"] = self.vitals.as_json(self.scope.range)
        if takes(text, "corrections"):
            found = corrections(self.store, expanded(SCORES_OF_ALL), self.parameters)
            parameters["corrections"] = to_json(found).decode()
        return self.store.query(expanded(text), parameters, max_rows=max_rows, timeout=timeout)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.scope.parameters | self._bounds

    @cached_property
    def _bounds(self) -> dict[str, Any]:
        """A lake reads fewer files by constants alone, never by a join. A file needs none."""
        if not self.store.lake():
            return {"first_seen": 0, "has_sessions": True}
        [[first]] = rows(self.store.query(_FIRST_SEEN, self.scope.parameters))
        has_sessions = bool(self.store.query(_SESSION_SCORE, {"first_seen": first}))
        return {"first_seen": first, "has_sessions": has_sessions}


def fill(dashboard: Dashboard, source: Source) -> list[FilledPanel]:
    """Run every panel. One that is broken gives its error, and spares the rest."""

    def filled(placed: Placed) -> FilledPanel:
        return _filled(placed, dashboard.query_of(placed.panel), source)

    with ThreadPoolExecutor(_PANELS_AT_A_TIME, "panel") as pool:
        return list(pool.map(filled, dashboard.panels))


def _filled(placed: Placed, query: str, source: Source) -> FilledPanel:
    panel = placed.panel
    if placed.problem:
        return FilledPanel(panel, query, error=placed.problem)
    try:
        records = _records(source.query(query, MAX_ROWS + 1))
        content = _TYPES[panel.type](records, panel.units, source.scope) if records else None
    except (SqlError, ArithmeticError) as error:  # the latter from numbers too large to draw
        origin = f"{placed.origin}: " if placed.origin else ""
        return FilledPanel(panel, query, error=f"{origin}{error}")
    return FilledPanel(panel, query, content)


def _records(table: pa.Table) -> list[Record]:
    if table.num_rows > MAX_ROWS:
        raise SqlError(f"The query gives over {MAX_ROWS:,} rows. Group them, or add a LIMIT.")
    if len(set(table.column_names)) < table.num_columns:
        raise SqlError("Two columns have the same name. Rename one, with AS.")
    return [dict(zip(table.column_names, row, strict=True)) for row in rows(table)]
