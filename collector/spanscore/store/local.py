"""A store in a DuckDB file that this process holds."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from duckdb import DuckDBPyConnection as Cursor

from spanscore.store import deletion, erasing, expiry, queue, raw, sql, verdicts
from spanscore.store.api import MAIN_LANE, Changes, StoredTrace
from spanscore.store.database import Database, interrupt
from spanscore.store.derived import (
    DerivedRows,
    clear_run,
    replace_by_id,
    replace_labels,
    replace_saved,
    save_run,
)
from spanscore.store.directory import Directory
from spanscore.store.latecomers import Latecomers
from spanscore.store.recent import Recent
from spanscore.store.snapshot import write_snapshot
from spanscore.store.tables import insert
from spanscore.trace.records import Batch


class LocalStore:
    """Implements `Store`, and adds what a server's live scoring needs."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._database = path and path.absolute(), Database(path)
        self._live_runs: list[str] = []
        self._lanes = [MAIN_LANE]
        self._recent, self._directory, self._latecomers = Recent(), Directory(), Latecomers()
        self.commits = 0  # lets a reader see, without a query, that nothing has changed
        self._revision, self._read_at_opening = 0, -1
        self.screen: Callable[[Changes], Changes] = lambda changes: changes  # see `screening`

    def close(self) -> None:
        self._database.close()

    def settle_in(self) -> None:
        """For a process that holds the store for long: learn where each trace is."""
        with self._transaction() as cursor:
            self._directory.load(cursor)

    def ingest(self, batch: Batch, *, rescore: bool = False) -> None:
        batch = batch.distinct()
        traces = batch.by_trace()
        with self._transaction() as cursor:
            known = self._extents(cursor, traces)
            arrivals = self._keep(cursor, batch, known, live=True)
            if rescore:
                changed = {arrival.trace_id for arrival in arrivals}
                arrivals += [
                    raw.Arrival(trace_id, extent.revision, 0, extent.rooted, True, time.time())
                    for trace_id, extent in known.items()
                    if trace_id not in changed
                ]
            queue.join(cursor, arrivals)
            # Before the commit, so that no reader comes first. A revision that fails is not reused.
            for trace_id, revision, size, *_ in arrivals if self._live_runs else ():
                if trace_id not in known:
                    self._recent.offer(trace_id, revision, size, traces[trace_id])

    def read_some(self, trace_ids: list[str]) -> list[StoredTrace]:
        with self._database.cursor() as cursor:
            cursor.execute("BEGIN")  # one snapshot, so that the records match their revision
            return raw.read_some(cursor, trace_ids, self._extents(cursor, trace_ids), self._recent)

    def save(self, changes: Changes) -> list[str]:
        changes = self.screen(changes)
        with self._transaction() as cursor:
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

    def query(
        self,
        text: str,
        parameters: dict[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float = 30.0,
    ) -> pa.Table:
        with self._database.cursor() as cursor:
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            return sql.run(cursor, text, parameters, max_rows=max_rows, timeout=timeout)

    def query_into(self, file: IO[bytes], abandoned: Future[None], **arguments: Any) -> None:
        """Write the result of `query(**arguments)` as an Arrow stream, unless it is abandoned."""
        with self._database.cursor() as cursor:
            abandoned.add_done_callback(lambda _: interrupt(cursor))
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            sql.stream(cursor, into=file, **arguments)

    def copy_into(self, file: IO[bytes]) -> None:
        with self._database.cursor(slow=True) as cursor:
            write_snapshot(cursor, file, self._path)

    def compact(self) -> bool:
        return self._database.compact()

    def log_bytes(self) -> int:
        """The size of the write-ahead log."""
        return self._database.log_bytes()

    def expire(self, batch: Sequence[expiry.Candidate], before: float) -> int:
        """Delete those that are unlabelled and quiet since `before`. Returns how many traces."""
        with self._transaction() as cursor:
            known = self._extents(cursor, {one.trace_id for one in batch} - {raw.NO_TRACE})
            if due := {id_: known[id_] for id_ in expiry.still_due(cursor, known, before)}:
                self._latecomers.mark(cursor, expiry.expire_traces(cursor, due), self._revision)
            if of_logs := [one.revision for one in batch if one.trace_id == raw.NO_TRACE]:
                expiry.expire_logs(cursor, of_logs)
        self._forget(due)
        return len(due)

    def expire_rest(self, before: float) -> None:
        with self._database.transaction() as cursor:
            expiry.expire_rest(cursor, before)

    def stranded(self) -> int:
        """How many traces and sessions wait in lanes that this process does not serve."""
        with self._database.cursor() as cursor:
            return queue.count_elsewhere(cursor, self._lanes)

    def live_runs(self) -> list[str]:
        return self._live_runs

    def hurry(self, keys: list[str]) -> None:
        with self._transaction() as cursor:
            queue.hurry(cursor, keys)

    def backlog(self, keys: list[str] | None = None) -> int:
        with self._database.cursor() as cursor:
            return queue.count(cursor, self._lanes, keys)

    def unsettled(self) -> int:
        with self._database.cursor() as cursor:
            return queue.count(cursor, [MAIN_LANE], None)

    def waiting_in(self, lane: str) -> int:
        with self._database.cursor() as cursor:
            return queue.count(cursor, [lane], None)

    def serve_lanes(self, run_ids: list[str], lanes: list[str]) -> None:
        """Announce that this process scores arrivals, for these runs and in these lanes."""
        self._live_runs, self._lanes = run_ids, lanes

    def due(
        self, lane: str, *, settle: float, timeout: float, limit: int, taken: Collection[str] = ()
    ) -> queue.Due:
        with self._database.cursor() as cursor:
            return queue.due(cursor, lane, settle, timeout, limit, taken)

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
        arrivals = self._keep(cursor, batch, {}, live=False) if batch else []
        return {arrival.trace_id: arrival.revision for arrival in arrivals}

    def _extents(self, cursor: Cursor, trace_ids: Collection[str]) -> dict[str, raw.Extent]:
        return raw.extents(cursor, self._directory, trace_ids)

    def _keep(
        self, cursor: Cursor, batch: Batch, known: dict[str, raw.Extent], *, live: bool
    ) -> list[raw.Arrival]:
        arrivals = raw.keep(cursor, batch, known, self._revision, live=live)
        self._directory.add((arrival.trace_id for arrival in arrivals), self._revision)
        return arrivals

    def _catch_up(self, cursor: Cursor) -> None:
        reopened = self._read_at_opening != self._database.openings  # others may have written
        if reopened:
            newest = cursor.execute("SELECT max(revision) FROM internal.arrivals").fetchall()[0][0]
            # From the clock too: the latest revisions' rows may be gone, and none is used twice.
            self._revision = max(self._revision, newest or 0, time.time_ns() // 1000)
            self._latecomers.load(cursor)
        if self._directory.is_loaded and (reopened or self._directory.is_outgrown):
            self._directory.load(cursor)
        self._read_at_opening = self._database.openings

    @contextmanager
    def _transaction(self) -> Iterator[Cursor]:
        with self._database.transaction() as cursor:
            self._catch_up(cursor)
            self._revision += 1
            yield cursor
        self.commits += 1
