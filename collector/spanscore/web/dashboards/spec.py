"""Dashboards as code: a panel is a title, a SQL query and a type."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field

from spanscore.errors import SqlError
from spanscore.store.api import Store
from spanscore.store.results import rows
from spanscore.web.dashboards import panels
from spanscore.web.dashboards.time_range import TimeRange
from spanscore.web.formats import Unit

MAX_ROWS = 1000
TIMEOUT_SECONDS = 10


class Panel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    type: Literal["figures", "bars", "lines", "outcomes", "traces"]
    sql: str
    width: Literal["full", "half", "third"] = "half"
    units: dict[str, Unit] = {}
    empty: str = "Nothing in this range."


class Dashboard(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    shared: dict[str, str] = Field({}, alias="with")
    panels: list[Panel]

    def query_of(self, panel: Panel) -> str:
        shared = ", ".join(f"{name} AS ({query}\n)" for name, query in self.shared.items())
        own = panel.sql.strip().removesuffix(";")
        return f"WITH {shared}\nFROM ({own}\n)" if shared else own


@dataclass(frozen=True)
class FilledPanel:
    panel: Panel
    content: Any = None  # what the panel's type makes of its rows; None if there are none
    error: str | None = None


def load_builtin(name: str) -> Dashboard:
    text = (files("spanscore_data") / "dashboards" / f"{name}.yaml").read_text("utf-8")
    return Dashboard.model_validate(yaml.safe_load(text))


def fill(dashboard: Dashboard, store: Store, shown: TimeRange) -> list[FilledPanel]:
    """Run every panel. One that is broken gives its error, and spares the rest."""
    filled = []
    for panel in dashboard.panels:
        try:
            filled.append(FilledPanel(panel, _content(dashboard, panel, store, shown)))
        except SqlError as error:
            filled.append(FilledPanel(panel, error=str(error)))
    return filled


def _content(dashboard: Dashboard, panel: Panel, store: Store, shown: TimeRange) -> Any:
    table = store.query(
        dashboard.query_of(panel), shown.parameters, max_rows=MAX_ROWS + 1, timeout=TIMEOUT_SECONDS
    )
    if table.num_rows > MAX_ROWS:
        raise SqlError(f"The query gives over {MAX_ROWS:,} rows. Group them, or add a LIMIT.")
    records = [dict(zip(table.column_names, row, strict=True)) for row in rows(table)]
    if not records:
        return None
    match panel.type:
        case "figures":
            return panels.figures(records[0], panel.units)
        case "bars" | "lines":
            return panels.chart(records, panel.units, shown)
        case "outcomes":
            return [panels.checked(panels.Outcomes, record) for record in records]
        case "traces":
            return [panels.trace_line(record, panel.units) for record in records]
