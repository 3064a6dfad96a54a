"""All of a store's tables at one moment, as one Arrow stream after another."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
from duckdb import DuckDBPyConnection as Cursor

_ROWS_AT_A_TIME = 2048


def columns_of(cursor: Cursor) -> dict[str, dict[str, str]]:
    """Each table's columns, with their types. JSON counts as text, so that it keeps every byte."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, type_ in cursor.execute(
        "SELECT table_name, column_name, data_type FROM duckdb_columns()"
        " WHERE database_name = 'store' AND schema_name = 'internal' ORDER BY 1, column_index"
    ).fetchall():
        tables.setdefault(table, {})[column] = "VARCHAR" if type_ == "JSON" else type_
    return tables


def write_snapshot(cursor: Cursor, file: IO[bytes]) -> None:
    cursor.execute("BEGIN TRANSACTION READ ONLY")
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    for table, columns in columns_of(cursor).items():
        listed = ", ".join(f'"{name}"::{type_} AS "{name}"' for name, type_ in columns.items())
        rows = cursor.sql(f"SELECT {listed} FROM internal.{table}").to_arrow_reader(_ROWS_AT_A_TIME)
        schema = rows.schema.with_metadata({"table": table})
        with pa.ipc.new_stream(file, schema, options=options) as writer:
            for batch in rows:
                writer.write_batch(batch)


def read_snapshot(file: IO[bytes]) -> Iterator[tuple[str, pa.RecordBatchReader]]:
    """Each table has to be read to its end before the next."""
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        rows = pa.ipc.open_stream(file)
        yield rows.schema.metadata[b"table"].decode(), rows
