"""SQL over a few traces that are in hand, with the store's own names but no file."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa

from spanscore.errors import SqlError
from spanscore.store import sql
from spanscore.store.database import Database
from spanscore.store.tables import insert

# The views that a trace has by itself, and the bookkeeping columns of the tables behind them.
_TABLES = {
    "traces": ("first_seen",),
    "spans": ("revision",),
    "logs": ("revision", "position"),
    "tool_calls": ("first_seen",),
    "llm_calls": ("first_seen",),
}


def query(
    text: str, rows_of: Callable[[str], Sequence[Any]], parameters: dict[str, Any] | None = None
) -> pa.Table:
    """Run a query on the rows that `rows_of(table)` gives for each table that it names."""
    with _database().cursor() as cursor:
        cursor.execute("BEGIN")  # never committed, so no other thread sees these rows
        for table in set(tables_read(text)):
            rows = rows_of(table)
            insert(cursor, table, rows, **dict.fromkeys(_TABLES[table], range(len(rows))))
        return sql.run(cursor, text, parameters)


@lru_cache(256)
def tables_read(text: str) -> list[str]:
    with _database().cursor() as cursor:
        tables = ["traces" if t == "sessions" else t for t in sql.tables_read(cursor, text)]
    if others := set(tables) - _TABLES.keys():
        raise SqlError(
            f"There is no table {min(others)!r} here. SQL in a pack sees a trace's own rows in "
            f"{', '.join(_TABLES)} and sessions."
        )
    return tables


@cache
def _database() -> Database:
    return Database(None)
