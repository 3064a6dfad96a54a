"""How a store's tables lie in one Delta table, which lets one commit change them all.

Each is a partition, or part, with the columns that it needs. Beside it are the ids of its rows that
are deleted but still in a file. Every row has such an id, which it keeps when files are merged.
"""

from functools import cache

import pyarrow as pa
from duckdb import DuckDBPyConnection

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

_DELETED = "_deleted"
# The rest stay small, and are better kept in few files.
_BY_DAY = frozenset({
    "spans", "logs", "arrivals", "traces", "tool_calls", "llm_calls", "items", "scores",
    "eval_calls", "counted",
})  # fmt: skip
# Another table has a column of this name, with another type.
_RENAMED = {("eval_calls", "error"): "error_text", ("erased", "digest"): "digest_text"}
_DELTA_TYPES = {pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20, 0)}  # as Spark reads them


def deleted_from(table: str) -> str:
    return table + _DELETED


def is_by_day(part: str) -> bool:
    return part in _BY_DAY


@cache
def tables() -> dict[str, dict[str, str]]:
    """Each table's columns, with their types in SQL."""
    with attached(None) as connection:
        create_shapes(connection)
        found: dict[str, dict[str, str]] = {}
        for table, column, type_ in connection.execute(
            "SELECT table_name, column_name, data_type FROM duckdb_columns()"
            " WHERE schema_name = 'shape' ORDER BY 1, column_index"
        ).fetchall():
            found.setdefault(table, {})[column] = type_
    return found


def create_shapes(connection: DuckDBPyConnection) -> None:
    """Empty tables in the schema `shape`, which give new rows their defaults and their checks."""
    connection.execute("CREATE SCHEMA shape")
    for migration in schema.MIGRATIONS:
        connection.execute(migration.replace("internal.", "shape."))


def as_filed(table: str) -> str:
    """SQL for a table's columns as files have them."""
    return ", ".join(
        f'"{name}"{"::TEXT" * (type_ == "JSON")} AS "{_RENAMED.get((table, name), name)}"'
        for name, type_ in tables()[table].items()
    )


def as_queried(table: str) -> str:
    """SQL for the way back."""
    return ", ".join(
        f'"{_RENAMED.get((table, name), name)}"{"::JSON" * (type_ == "JSON")} AS "{name}"'
        for name, type_ in tables()[table].items()
    )


@cache
def schemas() -> dict[str, pa.Schema]:
    """By part."""
    row_id = pa.field(ROW_ID, pa.int64())
    parts = {TOUCHED: pa.schema([("turn", pa.int64()), ("digest", pa.int64())])}
    with attached(None) as connection:
        create_shapes(connection)
        for table in tables():
            empty = connection.sql(f"SELECT {as_filed(table)} FROM shape.{table}").to_arrow_table()
            parts[table] = empty.schema.append(row_id)
            parts[deleted_from(table)] = pa.schema([row_id])
    return parts | {inbox: parts[table] for table, inbox in INBOXES.items()}


def delta_schema() -> pa.Schema:
    partitions = pa.schema((name, pa.string()) for name in PARTITIONS)
    union = pa.unify_schemas([partitions, *schemas().values()])
    return pa.schema((field.name, _DELTA_TYPES.get(field.type, field.type)) for field in union)
