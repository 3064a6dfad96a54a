"""A result in the console: on the page, in a file, and as the draft of a panel."""

from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from pyarrow import types

from spanscore.store import results
from spanscore.web.dashboards.panels import Cell, Table, cut, trace_url
from spanscore.web.dashboards.spec import PanelType, Unit

Format = Literal["csv", "json", "parquet"]

_UNITS: dict[str, Unit] = {"_ms": "ms", "_usd": "usd", "_rate": "percent", "_share": "percent"}


def as_table(result: pa.Table) -> Table:
    """Values as they are stored, unlike a panel's, which are rounded."""
    names = result.column_names

    def cells(row: list[Any]) -> list[Cell]:
        record = dict(zip(names, row, strict=True))
        return [
            Cell("NULL" if value is None else cut(results.to_text(value)), trace_url(record, name))
            for name, value in zip(names, row, strict=True)
        ]

    return Table(names, _numeric(result), list(map(cells, results.rows(result))))


def write(result: pa.Table, format: Format, path: Path) -> None:
    path.write_bytes(results.as_file(result, format))


def likely_type(result: pa.Table) -> PanelType:
    names, numeric = set(result.column_names), _numeric(result)
    is_timed = types.is_timestamp(first := result.schema.types[0]) or types.is_date(first)
    if names >= {"passed", "failed", "skipped", "errors"}:
        return "rates" if is_timed else "outcomes"
    if names >= {"trace_id", "start_time", "title"}:
        return "traces"
    if is_timed and 0 < sum(numeric) == len(numeric) - 1 - ("series" in names):
        return "bars"
    if result.num_rows == 1 and all(numeric):
        return "figures"
    return "categories" if numeric == [False, True] else "table"


def likely_units(result: pa.Table) -> dict[str, Unit]:
    columns = result.column_names
    return {name: unit for name in columns for end, unit in _UNITS.items() if name.endswith(end)}


def _numeric(result: pa.Table) -> list[bool]:
    kinds = (types.is_integer, types.is_floating, types.is_decimal)
    return [any(is_kind(type_) for is_kind in kinds) for type_ in result.schema.types]
