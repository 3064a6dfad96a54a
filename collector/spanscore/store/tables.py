"""Moving named tuples into and out of tables."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import pyarrow as pa

from spanscore.store.api import among
from spanscore.store.cursor import Cursor
from spanscore.store.views import timestamp

Row = TypeVar("Row", bound=NamedTuple)

AMONG = among()

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
# Decoding wrote this JSON, so DuckDB need not parse it all once more to check it.
_WELL_FORMED = {"spans": ("attributes", "events", "links", "resource", "scope")}
_START_TIME = f", {timestamp('start_ns')} AS start_time"
# Stored, and not left to the views, so that a filter on one skips rows without reading them.
_COMPUTED = {
    "spans": _START_TIME,
    "traces": _START_TIME,
    "scores": f", {timestamp('scored_ns')} AS scored_at",
    "eval_calls": f", {timestamp('started_ns')} AS time",
    "logs": f", {timestamp('coalesce(nullif(time_ns, 0), observed_ns)')} AS time",
}


def insert(
    cursor: Cursor, table: str, rows: Sequence[Row], **more: Iterable[int | None] | pa.Array
) -> None:
    """Append rows of one type, by column name. `more` adds columns: integers, or Arrow's."""
    if not rows:
        return
    given = as_table(rows)
    columns = dict(zip(given.column_names, given.columns, strict=True))
    for name in _WELL_FORMED.get(table, ()):
        columns[name] = pa.json_().wrap_array(columns[name])
    for name, values in more.items():
        columns[name] = values if isinstance(values, pa.Array) else pa.array(values, pa.int64())
    cursor.insert(table, pa.table(columns), f"*{_COMPUTED.get(table, '')}")


def as_table(rows: Sequence[Row]) -> pa.Table:
    # In one call, since after each Arrow has to wait for the interpreter again.
    return pa.Table.from_struct_array(pa.array(rows, _arrow_struct(type(rows[0]))))


def select(
    cursor: Cursor, table: str, row_type: type[Row], where: str, parameters: Sequence[Any]
) -> list[Row]:
    query = f"SELECT {', '.join(row_type._fields)} FROM internal.{table} WHERE {where}"
    return list(map(row_type._make, cursor.execute(query, parameters).fetchall()))


@cache
def _arrow_struct(row_type: type) -> pa.StructType:
    return pa.struct(
        (name, pa.uint64() if name.endswith("_ns") else _ARROW_TYPES[(*get_args(hint), hint)[0]])
        for name, hint in get_type_hints(row_type).items()
    )
