"""Dashboards as code: a panel is a title, a SQL query and a type."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from spanscore.errors import PackError
from spanscore.evals.packs import yaml_text
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.validation import validate
from spanscore.web.dashboards.relations import with_queries
from spanscore.web.dashboards.time_range import RangeName

MAX_PANELS = 50

PanelType = Literal[
    "figures", "bars", "lines", "rates", "outcomes", "categories", "table", "traces"
]
Unit = Literal["number", "ms", "usd", "percent"]
Width = Literal["full", "half", "third"]
PANEL_TYPES, WIDTHS = get_args(PanelType), get_args(Width)

_SHAPE = "a dashboard needs a title and a list of panels"
_FOR_A_DASHBOARD = {  # the YAML reader speaks of packs
    "the pack is empty; it needs a name and a pipeline": f"the file is empty; {_SHAPE}",
    "a pack may be": "a dashboard may be",
    "the pack passes": "the dashboard passes",
}


class Panel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str = Field(min_length=1)
    type: PanelType
    width: Width = "half"
    units: dict[str, Unit] = {}
    about: str | None = None
    empty: str = "Nothing in this range."
    sql: str


class Outline(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = Field(min_length=1)
    range: RangeName = "fit"
    shared: dict[str, str] = Field({}, alias="with")
    panels: list[Any] = Field(max_length=MAX_PANELS)


@dataclass(frozen=True)
class Placed:
    """A panel, with the file and line of its query, or with what is wrong with its YAML."""

    panel: Panel
    origin: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Dashboard:
    title: str
    panels: list[Placed] = field(default_factory=list)
    shared: dict[str, str] = field(default_factory=dict)
    range: str = "fit"
    problem: str | None = None  # why the file as a whole cannot be used

    def query_of(self, panel: Panel) -> str:
        return with_queries(self.shared, panel.sql)


def parse(text: str, file: str, name: str) -> Dashboard:
    """Never raises: a problem stays with the panel that has it, or else with the dashboard."""
    try:
        document = Document(text, file)
        if not isinstance(document.data, dict):
            raise PackError(f"{file}:1: {_SHAPE}")
        outline = validate(Outline, document, (), document.data, lenient=False)
        document.finish()
    except PackError as error:
        problem = str(error)
        for wording, own in _FOR_A_DASHBOARD.items():
            problem = problem.replace(wording, own)
        return Dashboard(name, problem=problem)
    assert outline
    panels = [_placed(deepcopy(document), number) for number in range(len(outline.panels))]
    return Dashboard(outline.title, panels, outline.shared, outline.range)


def _placed(document: Document, number: int) -> Placed:
    at, values = ("panels", number), document.data["panels"][number]
    if not isinstance(values, dict):
        values = {}
    panel = validate(Panel, document, at, values, lenient=False)
    try:
        document.finish()
    except PackError as error:
        title = str(values.get("title") or f"Panel {number + 1}")
        return Placed(Panel(title=title, type="table", sql=""), problem=str(error))
    assert panel
    return Placed(panel, f"{document.file}:{document.line((*at, 'sql'))}")


def as_yaml(title: str, panels: list[Panel]) -> str:
    """A file that `parse` reads back."""
    plain = {"title": title, "panels": [one.model_dump(exclude_defaults=True) for one in panels]}
    return yaml_text.as_yaml(plain, width=1000)
