"""A connection to a store's tables. Every write goes through it, so that a lake can take them."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

Parameters = Sequence[Any] | Mapping[str, Any]

_CLOSING_SECONDS = 5.0


class Cursor:
    """Rows are only inserted and deleted.

    After an UPDATE, DuckDB makes no checkpoint until older readers end, and a lake has none.
    """

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self.connection, self.is_interrupted = connection, False

    def execute(self, query: str, parameters: Parameters = ()) -> DuckDBPyConnection:
        return self.connection.execute(query, parameters)

    def arrow(self, query: str, parameters: Parameters = (), **tables: pa.Table) -> pa.Table:
        """The statement can read `tables` by their names."""
        with self._able_to_read(**tables):
            return self.connection.sql(query, params=parameters or None).to_arrow_table()

    def insert(self, table: str, rows: pa.Table, columns: str = "*") -> None:
        """By name. `columns` is SQL over the rows."""
        with self._able_to_read(new=rows):
            self.execute(f"INSERT INTO internal.{table} BY NAME SELECT {columns} FROM new")

    def append(self, table: str, rows: Sequence[NamedTuple]) -> None:
        """For a few narrow rows that have every column. It waits less on other threads."""
        if rows:
            appender = self.connection.appender(f"internal.{table}", columns=list(rows[0]._fields))
            appender.append_rows(rows)
            appender.flush()

    def delete(self, table: str, where: str, parameters: Parameters = ()) -> None:
        self.execute(f"DELETE FROM internal.{table} WHERE {where}", parameters)

    def rewrite(self, table: str, replacements: str, where: str, parameters: Parameters) -> None:
        """Replacements are written `value AS column`, and can have no parameters."""
        if rows := self._take(table, f"* REPLACE ({replacements})", where, parameters):
            self.insert(table, rows)

    def claim(self, keys: Iterable[str]) -> None:
        """Keep transactions that write about these ids from overlapping. In a file, none do."""

    def interrupt(self) -> None:
        self.is_interrupted = True
        with suppress(duckdb.Error):  # it may have just been closed
            self.connection.interrupt()

    @contextmanager
    def _able_to_read(self, **tables: pa.Table) -> Iterator[None]:
        for name, table in tables.items():
            self.connection.register(name, table)
        yield  # after an error, they go with the cursor
        for name in tables:
            self.connection.unregister(name)

    def _take(self, table: str, columns: str, where: str, parameters: Parameters) -> pa.Table:
        query = f"DELETE FROM internal.{table} WHERE {where} RETURNING {columns}"
        return self.arrow(query, parameters)


def wind_up(in_use: Callable[[], Collection[Cursor]]) -> None:
    """Stop other threads' queries, and wait for that: a long one must not hold up a shutdown."""
    deadline = time.monotonic() + _CLOSING_SECONDS
    while (cursors := in_use()) and time.monotonic() < deadline:
        for cursor in cursors:
            cursor.interrupt()
        time.sleep(0.01)
