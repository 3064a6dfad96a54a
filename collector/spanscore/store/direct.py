"""A store whose tables this process reads and writes itself. A file and a lake share all of it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, NamedTuple, TypeVar

import pyarrow as pa

from spanscore.store import deletion, erasing, expiry, queue, raw, sql, verdicts
from spanscore.store.api import MAIN_LANE, Changes, StoredTrace, Superseded
from spanscore.store.cursor import Cursor
from spanscore.store.derived import (
    DerivedRows,
    clear_run,
    replace_by_id,
    replace_labels,
    replace_saved,
    save_run,
)
from spanscore.store.latecomers import Latecomers
from spanscore.store.location import Lake, Location
from spanscore.store.recent import Recent
from spanscore.store.revisions import Revisions
from spanscore.store.snapshot import write_snapshot
from spanscore.store.tables import insert
from spanscore.trace.records import Batch

T = TypeVar("T")


class Coordinator(NamedTuple):
    """The one server that scores a lake's arrivals."""

    url: str
    live_runs: list[str]
    lanes: list[str]


class DirectStore(ABC):
    """Implements `Store`, and adds what a server needs."""

    def __init__(self, location: Location | None) -> None:
        self._location = location
        self._live_runs: list[str] = []
        self._lanes = [MAIN_LANE]
        self._recent, self._latecomers = Recent(), Latecomers()
        self._revision = 0  # of the transaction that is under way
        self.commits = 0  # lets a reader see, without a query, that nothing has changed
        self.is_coordinator = False  # of a lake, until it loses its seat
        self.screen: Callable[[Changes], Changes] = lambda changes: changes  # see `screening`

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def accept(self, batch: Batch) -> None:
        """Make it durable, and part of `spans` and `logs`. It may join the queue a moment later."""

    @abstractmethod
    def catch_up(self) -> None: ...

    @abstractmethod
    def compact(self) -> bool: ...

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The bytes that are in use, and those that are taken but free."""

    @abstractmethod
    def horizon(self) -> int:
        """A reader that follows live traffic by revision misses nothing if it stays below this."""

    def warm_up(self) -> None:  # noqa: B027 (most stores need nothing)
        """For a process that holds the store for long."""

    def lake(self) -> Lake | None:
        return self._location if isinstance(self._location, Lake) else None

    def coordinator(self) -> Coordinator | None:
        return None

    def coordinating(self, url: str) -> AbstractContextManager[None]:
        """Be a lake's coordinator for the length of the block. A file's server needs no seat."""
        return nullcontext()

    def ingest(self, batch: Batch, *, rescore: bool = False) -> None:
        if rescore:
            self._write(lambda cursor: self._requeue(cursor, batch.by_trace()))
        self.accept(batch)
        self.catch_up()

    def read_some(self, trace_ids: list[str]) -> list[StoredTrace]:
        with self._cursor() as cursor:
            cursor.execute("BEGIN")  # one snapshot, so that the records match their revision
            return raw.read_some(cursor, trace_ids, self._extents(cursor, trace_ids), self._recent)

    def save(self, changes: Changes) -> list[str]:
        changes = self.screen(changes)
        return self._write(lambda cursor: self._save(cursor, changes))

    def query(
        self,
        text: str,
        parameters: dict[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float = 30.0,
    ) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            return sql.run(cursor, text, parameters, max_rows=max_rows, timeout=timeout)

    def query_into(self, file: IO[bytes], abandoned: Future[None], **arguments: Any) -> None:
        """Write the result of `query(**arguments)` as an Arrow stream, unless it is abandoned."""
        with self._cursor() as cursor:
            abandoned.add_done_callback(lambda _: cursor.interrupt())
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            sql.stream(cursor, into=file, **arguments)

    def copy_into(self, file: IO[bytes]) -> None:
        self.catch_up()
        with self._cursor(slow=True) as cursor:
            write_snapshot(cursor.connection, file, self._location)

    def expire(self, batch: Sequence[expiry.Candidate], before: float) -> int:
        """Delete those that are unlabelled and quiet since `before`. Returns how many traces."""
        expired = self._write(lambda cursor: self._expire(cursor, batch, before))
        self._forget(expired)
        return len(expired)

    def expire_rest(self, before: float) -> None:
        self._write(lambda cursor: expiry.expire_rest(cursor, before))

    def stranded(self) -> int:
        """How many traces and sessions wait in lanes that this process does not serve."""
        with self._cursor() as cursor:
            return queue.count_elsewhere(cursor, self._lanes)

    def live_runs(self) -> list[str]:
        return self._live_runs

    def hurry(self, keys: list[str]) -> None:
        self._write(lambda cursor: queue.hurry(cursor, keys))

    def backlog(self, keys: list[str] | None = None) -> int:
        return self._waiting(self._lanes, keys)

    def unsettled(self) -> int:
        return self._waiting([MAIN_LANE])

    def waiting_in(self, lane: str) -> int:
        return self._waiting([lane])

    def serve_lanes(self, run_ids: list[str], lanes: list[str]) -> None:
        """Announce that this process scores arrivals, for these runs and in these lanes."""
        self._live_runs, self._lanes = run_ids, lanes

    def due(
        self, lane: str, *, settle: float, timeout: float, limit: int, taken: Collection[str] = ()
    ) -> queue.Due:
        with self._cursor() as cursor:
            return queue.due(cursor, lane, self._heard_until(cursor), settle, timeout, limit, taken)

    @abstractmethod
    def _cursor(self, *, slow: bool = False) -> AbstractContextManager[Cursor]:
        """For reading. A transaction left open is rolled back."""

    @abstractmethod
    def _write(self, work: Callable[[Cursor], T]) -> T:
        """As one durable transaction, with a new `_revision`. `work` may be done more than once."""

    @abstractmethod
    def _find(self, cursor: Cursor, trace_ids: Collection[str]) -> list[Revisions]:
        """Ranges that do not overlap, and that hold all the arrivals of these traces."""

    def _heard_until(self, cursor: Cursor) -> float:
        """All that was acknowledged before this time has joined the queue."""
        return time.time()

    def _waiting(self, lanes: list[str], keys: list[str] | None = None) -> int:
        with self._cursor() as cursor:
            return queue.count(cursor, lanes, keys)

    def _admit(self, cursor: Cursor, batch: Batch, arrived_at: float) -> None:
        batch = batch.distinct()
        traces = batch.by_trace()
        known = self._extents(cursor, traces)
        arrivals = self._keep(cursor, batch, known, arrived_at, live=True)
        queue.join(cursor, arrivals)
        # Before the commit, so that no reader comes first. A revision that fails is not reused.
        for trace_id, revision, size, *_ in arrivals if self._live_runs else ():
            if trace_id not in known:
                self._recent.offer(trace_id, revision, size, traces[trace_id])

    def _requeue(self, cursor: Cursor, trace_ids: Collection[str]) -> None:
        known, now = self._extents(cursor, trace_ids).items(), time.time()
        queue.join(
            cursor, [raw.Arrival(id_, e.revision, 0, e.rooted, True, now) for id_, e in known]
        )

    def _save(self, cursor: Cursor, changes: Changes) -> list[str]:
        changes = self._latecomers.sift(cursor, changes, self._revision)
        offered = changes.adopt.by_trace()
        scored = {row.trace_id for row in changes.scores if row.trace_id}
        known = self._extents(cursor, {*changes.revisions, *offered, *scored})
        current = {
            trace_id
            for trace_id, revision in changes.revisions.items()
            if trace_id in known and known[trace_id].revision == revision
        }
        stale = changes.revisions.keys() - current
        adopted = self._adopt(cursor, [offered[id_] for id_ in offered if id_ not in known])
        raw.set_kinds(cursor, [new for new in changes.kinds if new.trace_id in current], known)
        rows = DerivedRows(cursor, {id_: known[id_].first_seen for id_ in known} | adopted)
        if changes.session_lanes:
            touched = rows.sessions_touched(changes, current)
            queue.join_sessions(cursor, changes.session_lanes, touched, self._revision)
        rows.replace_extraction(changes, {*current, *adopted})
        for run_id in changes.cleared_runs:
            clear_run(cursor, run_id)
        insert(cursor, "eval_calls", changes.eval_calls)
        for superseded in changes.superseded:
            rows.supersede(superseded, current, changes.sessions)
        if changes.repeated_run:
            sessions = [row.item_id for row in changes.items if not row.trace_id]
            rows.supersede(Superseded(changes.repeated_run), known, sessions)
        dropped = stale if changes.superseded else stale - known.keys()
        rows.add_scores(
            [row for row in changes.items if row.trace_id not in dropped],
            [row for row in changes.scores if row.trace_id not in dropped],
            outdated=stale | raw.unlike_stored(cursor, offered, known),
            revision=self._revision,
        )
        for run in changes.runs:
            save_run(cursor, run)
        replace_by_id(cursor, "campaigns", changes.campaigns)
        replace_by_id(cursor, "alerts", changes.alerts)
        insert(cursor, "counted", changes.counted)
        replace_saved(cursor, changes.saved)
        replace_labels(cursor, changes.labels)
        if changes.finished_lane is not None:
            follow_ups = [next_ for next_ in changes.follow_ups if next_.trace_id in current]
            done = changes.revisions or changes.sessions
            queue.move_on(cursor, changes.finished_lane, done, follow_ups)
        self._delete(cursor, changes)
        return sorted(stale)

    def _expire(
        self, cursor: Cursor, batch: Sequence[expiry.Candidate], before: float
    ) -> Collection[str]:
        known = self._extents(cursor, {one.trace_id for one in batch} - {raw.NO_TRACE})
        if due := {id_: known[id_] for id_ in expiry.still_due(cursor, known, before)}:
            self._latecomers.mark(cursor, expiry.expire_traces(cursor, due), self._revision)
        if of_logs := [one.revision for one in batch if one.trace_id == raw.NO_TRACE]:
            expiry.expire_logs(cursor, of_logs)
        return due

    def _delete(self, cursor: Cursor, changes: Changes) -> None:
        if changes.deleted_runs:
            with verdicts.refreshing(cursor, changes.deleted_runs):
                deletion.delete_runs(cursor, changes.deleted_runs)
        if changes.released_traces:
            deletion.release(cursor, changes.released_traces)
        if changes.deleted_traces or changes.deleted_sessions or changes.deleted_logs:
            erasing.erase(cursor, changes, self._latecomers, self._revision)
            self._forget(changes.deleted_traces)

    def _forget(self, trace_ids: Collection[str]) -> None:
        for trace_id in trace_ids:
            self._recent.take(trace_id, 0)

    def _adopt(self, cursor: Cursor, traces: list[Batch]) -> dict[str, int]:
        batch = Batch.joined(traces)
        arrivals = self._keep(cursor, batch, {}, time.time(), live=False) if batch else []
        return {arrival.trace_id: arrival.revision for arrival in arrivals}

    def _extents(self, cursor: Cursor, trace_ids: Collection[str]) -> dict[str, raw.Extent]:
        return raw.extents(cursor, trace_ids, self._find(cursor, trace_ids)) if trace_ids else {}

    def _keep(
        self, cursor: Cursor, batch: Batch, known: dict[str, raw.Extent], now: float, *, live: bool
    ) -> list[raw.Arrival]:
        return raw.keep(cursor, batch, known, self._revision, now, live=live)
