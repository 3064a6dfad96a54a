"""What each type of panel makes of its query's rows. Rows of the wrong shape raise SqlError."""

import math
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from spanscore.errors import SqlError
from spanscore.web.dashboards.rates import Rate, grouped, rate_of
from spanscore.web.dashboards.records import (
    Link,
    Record,
    Units,
    checked,
    is_number,
    link_of,
    shown,
    value_names,
)
from spanscore.web.dashboards.scope import Scope
from spanscore.web.dashboards.spec import Unit
from spanscore.web.links import url

MAX_CELL_CHARACTERS = 1000


class Entry(NamedTuple):
    """A figure, a category or a pass rate."""

    name: str
    value: str | datetime | Rate
    note: str | None
    link: Link | None
    share: float = 0  # of the largest category


class Cell(NamedTuple):
    value: str | datetime
    url: str | None = None


class Table(NamedTuple):
    columns: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]


class TraceLine(BaseModel):
    trace_id: str
    start_time: datetime | None
    title: str | None
    note: str | None = None
    outcome: str | None = None
    span_id: str | None = None
    facts: dict[str, str]


def figures(records: list[Record], units: Units, scope: Scope) -> list[Entry]:
    if len(records) > 1:
        raise SqlError(f"Figures come from one row, and the query gives {len(records):,}.")
    [record] = records

    def figure(name: str) -> Entry:
        value = record[name]
        value = rate_of([value]) if isinstance(value, dict) else _value(value, units.get(name))
        return Entry(name, value, record.get(f"{name} note"), link_of(record, name))

    return list(map(figure, value_names(record)))


def outcomes(records: list[Record], units: Units, scope: Scope) -> list[Entry]:
    groups = grouped(records, lambda one: (shown(one.get("name", "")), str(one.get("note") or "")))
    return [
        Entry(name, rate_of(group), note, link_of(group[0]))
        for (name, note), group in groups.items()
    ]


def categories(records: list[Record], units: Units, scope: Scope) -> list[Entry]:
    name, *others = value_names(records[0]) or [""]
    if not others or not all(is_number(r[others[0]]) or r[others[0]] is None for r in records):
        raise SqlError("Categories need a name in the first column, and a number in the second.")
    measure = others[0]
    sizes = [float(record[measure] or 0) for record in records]
    sizes = [size if 0 < size < math.inf else 0 for size in sizes]
    largest = max(sizes) or 1
    return [
        Entry(
            shown(record[name]),
            shown(record[measure], units.get(measure)),
            record.get("note"),
            link_of(record),
            size / largest,
        )
        for record, size in zip(records, sizes, strict=True)
    ]


def table(records: list[Record], units: Units, scope: Scope) -> Table:
    names = value_names(records[0])

    def cell(record: Record, name: str) -> Cell:
        value, link = record[name], link_of(record, name)
        if link is None and name == names[0]:
            link = link_of(record)
        address = trace_url(record, name) if link is None else scope.traces_url(link)
        return Cell(_value(value, units.get(name)), address)

    numeric = [
        name in units or any(is_number(record[name]) for record in records) for name in names
    ]
    return Table(names, numeric, [[cell(record, name) for name in names] for record in records])


def traces(records: list[Record], units: Units, scope: Scope) -> list[TraceLine]:
    others = [name for name in records[0] if name not in TraceLine.model_fields]
    return [
        checked(TraceLine, one | {"facts": {n: shown(one[n], units.get(n)) for n in others}})
        for one in records
    ]


def _value(value: Any, unit: Unit | None) -> str | datetime:
    """A time stays one, for the page to show in the reader's zone."""
    return value if isinstance(value, datetime) else cut(shown(value, unit))


def trace_url(record: dict[str, Any], column: str) -> str | None:
    """A trace's or a span's id leads to its page."""
    trace_id = record.get("trace_id")
    if column not in ("trace_id", "span_id") or not record[column] or not isinstance(trace_id, str):
        return None
    return url("/traces", trace_id, span=record[column] if column == "span_id" else None)


def cut(text: str) -> str:
    more = len(text) - MAX_CELL_CHARACTERS
    return f"{text[:MAX_CELL_CHARACTERS]}… ({more:,} more characters)" if more > 0 else text
