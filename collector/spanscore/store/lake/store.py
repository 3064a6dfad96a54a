"""A store in a lake, which any number of processes have open at once."""

import random
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from typing import cast

from spanscore.errors import StoreError
from spanscore.store import queue
from spanscore.store.api import MAIN_LANE, StoredTrace
from spanscore.store.cursor import Cursor
from spanscore.store.direct import Coordinator, DirectStore, T
from spanscore.store.lake import inbox, layout, log
from spanscore.store.lake.chores import Chores
from spanscore.store.lake.cursor import LakeCursor
from spanscore.store.lake.database import IDS_PER_REVISION, LakeDatabase
from spanscore.store.lake.log import Conflict
from spanscore.store.lake.seat import BEAT_SECONDS, Seat, Unseated
from spanscore.store.lake.storage import Storage
from spanscore.store.lake.upkeep import Upkeep
from spanscore.store.location import Lake
from spanscore.store.revisions import Revisions
from spanscore.trace.records import Batch

_ADMITTING_SECONDS = 0.5
_PATIENCE_SECONDS = 120.0
_UNADMITTED = " UNION ALL ".join(
    f"SELECT trace_id AS key FROM lake.{name}" for name in layout.INBOXES.values()
)


class LakeStore(DirectStore):
    """It makes the lake if there is none."""

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        storage = Storage(lake)
        if not log.exists(storage):
            log.create(storage)
        self._database, self._seat = LakeDatabase(storage), Seat(storage)
        self._writing = threading.Lock()  # spares this process conflicts with itself
        self._open_revision: int | None = None
        self._url = ""
        self._unseated: Unseated | None = None

    def close(self) -> None:
        self._database.close()

    def accept(self, batch: Batch) -> None:
        inbox.leave(self._database, batch.distinct())

    def catch_up(self) -> None:
        ours = set(inbox.waiting(self._database.log.latest()))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while ours:
            if self.is_coordinator or not self._seat.occupant():
                self._admit_some()
            else:  # so that live traffic gets its revisions in one process, in order
                time.sleep(0.1)
            if (left := ours.intersection(inbox.waiting(self._database.log.latest()))) != ours:
                ours, deadline = left, time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise StoreError(
                    f"The coordinator of {self.lake()} takes no spans in. See its log."
                )

    def read_some(self, trace_ids: list[str]) -> list[StoredTrace]:
        piece = super().read_some(trace_ids)
        unknown = [stored.trace_id for stored in piece if not stored.revision]
        if unknown and self._waiting([MAIN_LANE], unknown):
            self.catch_up()
            return super().read_some(trace_ids)
        return piece

    def compact(self) -> bool:
        if self._seat.occupant():  # it does so by itself, and two would undo each other's work
            return False
        upkeep = Upkeep(self._database)
        with suppress(Conflict):
            while upkeep.compact():
                pass
            return True
        return False

    def size(self) -> tuple[int, int]:
        return sum(file.size for file in self._database.log.latest().by_path.values()), 0

    def horizon(self) -> int:
        next_revision = self._next_revision()  # first, since a transaction may begin at any moment
        return self._open_revision or next_revision

    def coordinator(self) -> Coordinator | None:
        return self._me() if self.is_coordinator else self._seat.occupant()

    @contextmanager
    def coordinating(self, url: str) -> Iterator[None]:
        self._seat.take(Coordinator(url, self._live_runs, self._lanes))
        self._url, self.is_coordinator = url, True
        try:
            with closing(Chores()) as chores:
                chores.every(BEAT_SECONDS, "The coordinator", partial(self._keep_seat, chores))
                chores.every(_ADMITTING_SECONDS, "Queueing new spans", self._admit_some)
                Upkeep(self._database).schedule(chores)
                yield
        finally:
            self.is_coordinator = False
            with suppress(StoreError):
                self._seat.leave()

    def live_runs(self) -> list[str]:
        return seated.live_runs if (seated := self.coordinator()) else []

    def hurry(self, keys: list[str]) -> None:
        self.catch_up()
        super().hurry(keys)

    def backlog(self, keys: list[str] | None = None) -> int:
        return self._waiting(seated.lanes if (seated := self.coordinator()) else self._lanes, keys)

    def serve_lanes(self, run_ids: list[str], lanes: list[str]) -> None:
        super().serve_lanes(run_ids, lanes)
        if self.is_coordinator:
            self._seat.keep(self._me())

    def _cursor(self, *, slow: bool = False) -> AbstractContextManager[Cursor]:
        return self._database.cursor()

    def _write(self, work: Callable[[LakeCursor], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(Conflict), self._transaction() as cursor:
                return work(cursor)
            time.sleep(random.uniform(0, 0.1))
        raise StoreError(f"Other writers keep changing the same rows of {self.lake()}. Try again.")

    @contextmanager
    def _transaction(self) -> Iterator[LakeCursor]:
        with self._writing:
            self._open_revision = self._next_revision()
            try:
                with self._database.cursor() as cursor:
                    self._revision = max(self._next_revision(), cursor.version.turn + 1)
                    cursor.next_row_id = self._revision * IDS_PER_REVISION
                    self._latecomers.load(cursor)
                    yield cursor
                    self._database.commit(cursor, self._revision)
                self.commits += 1
            finally:
                self._open_revision = None

    def _next_revision(self) -> int:
        return max(self._revision + 1, time.time_ns() // IDS_PER_REVISION)

    def _find(self, cursor: Cursor, trace_ids: Collection[str]) -> list[Revisions]:
        return self._database.index.find(cast(LakeCursor, cursor).version, trace_ids)

    def _heard_until(self, cursor: Cursor) -> float:
        if self._unseated:
            raise self._unseated
        version = cast(LakeCursor, cursor).version
        return min([version.seen_at, *(file.written_at for file in inbox.waiting(version))])

    def _waiting(self, lanes: list[str], keys: list[str] | None = None) -> int:
        with self._cursor() as cursor:
            return queue.count(cursor, lanes, keys, _UNADMITTED if MAIN_LANE in lanes else None)

    def _admit_some(self) -> bool:
        """True if more was waiting than one commit takes."""
        version = self._database.log.latest()
        self.commits = max(self.commits, version.turn)  # which counts other processes' too

        def admit(cursor: LakeCursor) -> bool:
            delivery = inbox.collect(self._database.reader, cursor.version)
            self._admit(cursor, delivery.records, delivery.committed_at)
            cursor.removed = delivery.files
            return len(delivery.files) < len(inbox.waiting(cursor.version))

        return bool(inbox.waiting(version)) and self._write(admit)

    def _me(self) -> Coordinator:
        return Coordinator(self._url, self._live_runs, self._lanes)

    def _keep_seat(self, chores: Chores) -> None:
        try:
            self._seat.keep(self._me())
        except Unseated as error:
            self.is_coordinator, self._unseated = False, error
            chores.stop()
            raise
