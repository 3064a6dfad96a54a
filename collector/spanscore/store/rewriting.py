"""Changing rows without UPDATE, after which DuckDB makes no checkpoint until older readers end."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection as Cursor


def rewrite(
    cursor: Cursor,
    table: str,
    replacements: str,
    where: str,
    parameters: Sequence[Any] | Mapping[str, Any],
) -> None:
    """Replacements are written `value AS column`, and can have no parameters."""
    rows = cursor.sql(
        f"DELETE FROM internal.{table} WHERE {where} RETURNING * REPLACE ({replacements})",
        params=parameters,
    ).to_arrow_table()
    if rows.num_rows:
        put_back(cursor, table, rows)


def put_back(cursor: Cursor, table: str, rows: pa.Table) -> None:
    cursor.register("rewritten", rows)
    cursor.execute(f"INSERT INTO internal.{table} FROM rewritten")
    cursor.unregister("rewritten")
