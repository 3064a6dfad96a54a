"""One open DuckDB file: its settings, cursors and transactions."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from spanscore.errors import SpanscoreError, StoreError
from spanscore.store.api import literal
from spanscore.store.cursor import Cursor, wind_up
from spanscore.store.schema import migrate

DEFAULT_MEMORY_LIMIT = "384MB"

# A checkpoint rewrites a table's last row group, and spans are wide, so row groups are small.
_ROW_GROUP_SIZE = 8192
_LEAST_PATIENCE, _MOST_PATIENCE = 0.5, 4.0  # how old a reader may get while `compact` waits
_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "checkpoint_threshold": "64MB",
    "default_block_size": "65536",  # each long column of a row group ends in a part-filled block
    "storage_compatibility_version": "latest",
}
STORAGE_FAULTS = (
    duckdb.ConnectionException,
    duckdb.FatalException,
    duckdb.IOException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
)


class StoreBusy(StoreError):
    """Another process holds the file."""


class Database:
    """Any thread may read at any time; writes take turns. With no path, it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._name = str(path or "the scratch store")
        self._writing = threading.Lock()
        self._opening = threading.Lock()
        self._gate = threading.Lock()  # readers pass it, unless `compact` holds it
        self.openings = 0
        self._connection: DuckDBPyConnection | None = self._connect()
        self._in_use: dict[Cursor, float] = {}  # since when
        self._patience = _LEAST_PATIENCE
        self._closed = False

    @contextmanager
    def cursor(self, *, slow: bool = False) -> Iterator[Cursor]:
        """A connection of the caller's own. A transaction left open is rolled back."""
        with self._cursor(self._gate) as cursor:
            if slow:  # not worth waiting for
                self._in_use[cursor] = -math.inf
            yield cursor

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        """What is written inside is durable once the block has ended without an error."""
        with self._writing, self._cursor(nullcontext()) as cursor:
            cursor.execute("BEGIN")
            yield cursor
            cursor.execute("COMMIT")

    def compact(self) -> bool:
        """Empty the log, and free deleted rows. False if a reader is too slow to wait for.

        A checkpoint frees them only if no transaction is open, which under load is hardly ever so
        by chance. So new readers wait, while writes go on until the others have ended.
        """
        patience, self._patience = self._patience, min(2 * self._patience, _MOST_PATIENCE)
        with self._gate:
            older = self._in_use.copy()
            deadline = min(older.values(), default=0) + patience
            while not older.keys().isdisjoint(self._in_use.copy()):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.005)
            with self._writing, self._cursor(nullcontext()) as cursor:
                # With an empty log, a checkpoint would do nothing at all.
                cursor.execute("CREATE OR REPLACE TABLE internal.format AS FROM internal.format")
                cursor.execute("CHECKPOINT store")
        self._patience = _LEAST_PATIENCE
        return True

    def log_bytes(self) -> int:
        with suppress(FileNotFoundError):
            return Path(f"{self._path.resolve()}.wal").stat().st_size if self._path else 0
        return 0

    def close(self) -> None:
        with self._writing, self._opening:
            self._closed = True
            wind_up(self._in_use.copy)
            if self._connection:
                self._connection.close()

    @contextmanager
    def _cursor(self, gate: AbstractContextManager[object]) -> Iterator[Cursor]:
        connection = None
        try:
            with gate, self._opening:
                if self._closed:
                    raise StoreError(f"{self._name} is closed.")
                connection = self._connection = self._connection or self._connect()
                cursor = Cursor(connection.cursor())
                self._in_use[cursor] = time.monotonic()
            try:
                with cursor.connection:
                    cursor.execute("USE store")
                    yield cursor
            finally:
                del self._in_use[cursor]
        except STORAGE_FAULTS as error:
            if connection and isinstance(error, duckdb.FatalException):
                self._discard(connection)
            raise StoreError(f"{self._name}: {error}") from error

    def _discard(self, connection: DuckDBPyConnection) -> None:
        """After a failed checkpoint, as on a full disk, DuckDB only recovers by being reopened."""
        with self._opening, suppress(duckdb.Error):
            if self._connection is connection:
                self._connection = None
                connection.close()

    def _connect(self) -> DuckDBPyConnection:
        try:
            with ExitStack() as on_failure:
                connection = on_failure.enter_context(attached(self._path))
                migrate(connection, self._name)
                on_failure.pop_all()
        except duckdb.Error as error:
            raise self._explain(error) from error
        self.openings += 1
        return connection

    def _explain(self, error: duckdb.Error) -> SpanscoreError:
        if isinstance(error, duckdb.ResourceInUseException) or "lock" in str(error).split():
            return StoreBusy(f"{self._name} is in use: {error}")
        return StoreError(f"Cannot open the store {self._name}: {error}")


def attached(path: Path | None, *, sealed: bool = True, spill: str = "") -> DuckDBPyConnection:
    """A connection to the file, as `store`. If it is `sealed`, SQL can reach nothing else.

    With no file, what does not fit in memory goes to the folder `spill`, if there is one.
    """
    file = str(path.resolve()) if path else ":memory:"
    memory_limit = os.environ.get("SPANSCORE_MEMORY_LIMIT", DEFAULT_MEMORY_LIMIT)
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(duckdb.connect(config=dict(_SETTINGS)))
        try:
            connection.execute(f"SET memory_limit = {literal(memory_limit)}")
        except duckdb.Error:
            raise SpanscoreError(
                f"SPANSCORE_MEMORY_LIMIT is {memory_limit!r}. Give a size such as 2GB."
            ) from None
        connection.execute(f"""
            SET temp_directory = {literal(f"{file}.tmp" if path else spill)};
            SET GLOBAL TimeZone = 'UTC';
            SET GLOBAL python_enable_replacements = false;
            ATTACH {literal(file)} AS store (TYPE duckdb, ROW_GROUP_SIZE {_ROW_GROUP_SIZE});
            USE store;
            {"SET enable_external_access = false;" if sealed else ""}
            SET lock_configuration = true;
        """)
        on_failure.pop_all()
    return connection
