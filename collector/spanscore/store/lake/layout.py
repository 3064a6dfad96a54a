"""How a store's tables lie in one Delta table, which lets one commit change them all.

Each is a partition, or part, with the columns that it needs. Beside it are the ids of its rows that
are deleted but still in a file. Every row has such an id, which it keeps when files are merged.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from spanscore.store import schema
from spanscore.store.database import attached

ROW_ID = "_row"
TOUCHED = "touched"  # digests of the keys that recent transactions wrote, by their turn
INBOXES = {"spans": "spans_inbox", "logs": "logs_inbox"}
PARTITIONS = ["part", "day"]
# The log has the least and greatest of these for each file. None of them is anybody's words.
BOUNDED = (
    *(ROW_ID, "turn", "revision", "first_seen"),
    *("start_time", "time", "arrived_at", "scored_at", "scored_ns", "started_ns", "time_ns"),
)
LONG = frozenset({
    "attributes", "body", "input", "output", "arguments", "result", "prompt", "messages", "reply",
})  # fmt: skip

_DELETED = "_deleted"
# The rest stay small, and are better kept in few files.
_BY_DAY = frozenset({
    "spans", "logs", "arrivals", "traces", "tool_calls", "llm_calls", "items", "scores",
    "eval_calls", "counted",
})  # fmt: skip
# Another table has a column of this name, with another type.
_RENAMED = {("eval_calls", "error"): "error_text", ("erased", "digest"): "digest_text"}
_ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "JSON": pa.string(),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
    "UBIGINT": pa.uint64(),
    "UINTEGER": pa.uint32(),
    "VARCHAR": pa.string(),
}
_DELTA_TYPES = {pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20, 0)}  # as Spark reads them


class Column(NamedTuple):
    type: str  # in SQL
    is_required: bool
    in_files: pa.Field


def deleted_from(table: str) -> str:
    return table + _DELETED


def is_by_day(part: str) -> bool:
    return part in _BY_DAY


@cache
def tables() -> dict[str, dict[str, Column]]:
    """As the embedded store has them."""
    found: dict[str, dict[str, Column]] = {}
    with attached(None) as connection:
        schema.create(connection, "a lake", len(schema.MIGRATIONS))
        for table, name, type_, is_nullable in connection.execute(
            "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns()"
            " WHERE schema_name = 'internal' AND table_name <> 'format' ORDER BY 1, column_index"
        ).fetchall():
            field = pa.field(_RENAMED.get((table, name), name), _ARROW_TYPES[type_])
            found.setdefault(table, {})[name] = Column(type_, not is_nullable, field)
    return found


def as_filed(table: str, given: Collection[str] | None = None) -> str:
    """SQL for a table's columns as files have them, from the `given` ones or from all."""

    def value(name: str, type_: str) -> str:
        written = f'"{name}"' if given is None or name in given else "NULL"
        return f"{written}::{type_}{'::TEXT' * (type_ == 'JSON')}"

    columns = tables()[table].items()
    return ", ".join(f'{value(name, one.type)} AS "{one.in_files.name}"' for name, one in columns)


def as_queried(table: str) -> str:
    """SQL for the way back."""
    return ", ".join(
        f'"{column.in_files.name}"{"::JSON" * (column.type == "JSON")} AS "{name}"'
        for name, column in tables()[table].items()
    )


@cache
def schemas() -> dict[str, pa.Schema]:
    """By part."""
    row_id = pa.field(ROW_ID, pa.int64())
    parts = {TOUCHED: pa.schema([("turn", pa.int64()), ("digest", pa.int64())])}
    for table, columns in tables().items():
        parts[table] = pa.schema([*(column.in_files for column in columns.values()), row_id])
        parts[deleted_from(table)] = pa.schema([row_id])
    return parts | {inbox: parts[table] for table, inbox in INBOXES.items()}


def delta_schema() -> pa.Schema:
    partitions = pa.schema((name, pa.string()) for name in PARTITIONS)
    union = pa.unify_schemas([partitions, *schemas().values()])
    return pa.schema((field.name, _DELTA_TYPES.get(field.type, field.type)) for field in union)
