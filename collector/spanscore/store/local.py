"""A store in a DuckDB file that this process holds."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path

from spanscore.store.cursor import Cursor
from spanscore.store.database import Database
from spanscore.store.direct import DirectStore, T
from spanscore.store.directory import Directory
from spanscore.store.raw import Arrival, Extent
from spanscore.store.revisions import Revisions
from spanscore.trace.records import Batch


class LocalStore(DirectStore):
    """With no path, it is in memory."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(path and path.absolute())
        self._database, self._directory = Database(path), Directory()
        self._read_at_opening = -1

    def close(self) -> None:
        self._database.close()

    def warm_up(self) -> None:
        """Learn where each trace is."""
        self._write(self._directory.load)

    def accept(self, batch: Batch) -> None:
        self._write(lambda cursor: self._admit(cursor, batch, time.time()))

    def catch_up(self) -> None:
        """A file admits spans as it accepts them."""

    def compact(self) -> bool:
        return self._database.compact()

    def size(self) -> tuple[int, int]:
        with self._cursor() as cursor:
            [(used, free)] = cursor.execute(
                "SELECT block_size * used_blocks, block_size * free_blocks"
                " FROM pragma_database_size() WHERE database_name = current_database()"
            ).fetchall()
        return used, free

    def log_bytes(self) -> int:
        """The size of the write-ahead log."""
        return self._database.log_bytes()

    def horizon(self) -> int:
        return 2**63 - 1  # commits come in the order of revisions

    def _cursor(self, *, slow: bool = False) -> AbstractContextManager[Cursor]:
        return self._database.cursor(slow=slow)

    def _write(self, work: Callable[[Cursor], T]) -> T:
        with self._database.transaction() as cursor:
            self._notice_other_writers(cursor)
            self._revision += 1
            result = work(cursor)
        self.commits += 1
        return result

    def _find(self, cursor: Cursor, trace_ids: Collection[str]) -> list[Revisions]:
        return self._directory.find(trace_ids)

    def _keep(
        self, cursor: Cursor, batch: Batch, known: dict[str, Extent], now: float, *, live: bool
    ) -> list[Arrival]:
        arrivals = super()._keep(cursor, batch, known, now, live=live)
        self._directory.add((arrival.trace_id for arrival in arrivals), self._revision)
        return arrivals

    def _notice_other_writers(self, cursor: Cursor) -> None:
        reopened = self._read_at_opening != self._database.openings  # others may have written
        if reopened:
            newest = cursor.execute("SELECT max(revision) FROM internal.arrivals").fetchall()[0][0]
            # From the clock too: the latest revisions' rows may be gone, and none is used twice.
            self._revision = max(self._revision, newest or 0, time.time_ns() // 1000)
            self._latecomers.load(cursor)
        if self._directory.is_loaded and (reopened or self._directory.is_outgrown):
            self._directory.load(cursor)
        self._read_at_opening = self._database.openings
