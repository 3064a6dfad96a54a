"""Deleting what is too old, or too much, a little at a time."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter

from spanscore.store import expiry, results
from spanscore.store.direct import DirectStore
from spanscore.store.expiry import Candidate
from spanscore.store.local import LocalStore

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SWEEPS_PER_PERIOD = 20
_LONGEST_REST_SECONDS = 60.0
_COMPACTING_SECONDS = 5.0  # at least this long between two checkpoints of its own
_TRACES_AT_A_TIME = 1000
_BYTES_AT_A_TIME = 64 << 20
# Of the size limit. A checkpoint writes new blocks before it frees the old, so it needs room.
_FULL, _ROOMY = 0.85, 0.75


@dataclass(frozen=True)
class Retention:
    seconds: float | None = None
    plain_seconds: float | None = None
    max_bytes: int | None = None


class Sweeper:
    def __init__(
        self, store: DirectStore, retention: Retention, registry: CollectorRegistry
    ) -> None:
        self._store, self._retention = store, retention
        about = "Traces that retention deleted."
        self._deleted = Counter("spanscore_expired_traces", about, ["rule"], registry=registry)
        for rule in ("age", "plain", "size"):
            self._deleted.labels(rule)
        periods = filter(None, (retention.seconds, retention.plain_seconds))
        self._rest = min([_LONGEST_REST_SECONDS, *(one / _SWEEPS_PER_PERIOD for one in periods)])
        self._sweep_at = self._compact_at = 0.0
        self._has_deleted = False  # since the room was last given back
        self._commits_seen = -1  # by then
        self._problem = ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._work, name="retention", daemon=True)
        if retention != Retention():
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _work(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            try:
                if time.monotonic() >= self._sweep_at:
                    self._sweep_at = time.monotonic() + self._rest
                    self._sweep_by_age()
                # A lake has no limit of size, and its coordinator compacts it anyway.
                if isinstance(self._store, LocalStore) and time.monotonic() >= self._compact_at:
                    self._make_room(self._store)
            except Exception as error:  # as on a full disk, which is when it is needed most
                self._report(f"Retention failed, and tries again: {error}")

    def _sweep_by_age(self) -> None:
        if seconds := self._retention.seconds:
            before = time.time() - seconds
            for batch in self._batches(before, plain=False):
                self._expire("age", batch, before)
            self._store.expire_rest(before)
        if seconds := self._retention.plain_seconds:
            before = time.time() - seconds
            for batch in self._batches(before, plain=True):
                self._expire("plain", batch, before)

    def _make_room(self, file: LocalStore) -> None:
        limit = self._retention.max_bytes
        if self._store.commits == self._commits_seen:
            return
        may_be_full = limit and file.size()[0] + file.log_bytes() > _FULL * limit
        # Only a compact store can be measured: else the same excess would be deleted twice.
        if not ((self._has_deleted or may_be_full) and self._compact() and limit):
            return
        if (used := file.size()[0] * self._live_share()) > _FULL * limit:
            self._shed(1 - _ROOMY * limit / used)
            self._compact()

    def _shed(self, share: float) -> None:
        excess = share * self._figure("SELECT sum(size)::DOUBLE FROM internal.arrivals")
        now, until = time.time(), None
        for batch in self._batches(now, plain=False, most_bytes=excess):
            self._expire("size", batch, now)
            excess, until = excess - sum(one.size for one in batch), batch[-1].arrived_at
        if until:
            self._store.expire_rest(until)
        if (excess >= 0 or now - (until or now) < 60) and not self._closed.is_set():
            self._report(
                "To keep to --max-size, traces are deleted within a minute of arriving. Raise it: "
                "labelled traces and runs of datasets count too, and are never deleted."
            )

    def _batches(
        self, before: float, *, plain: bool, most_bytes: float = float("inf")
    ) -> Iterator[list[Candidate]]:
        after = 0
        while page := expiry.candidates(self._store, before, after, plain=plain):
            batch, size = [], 0
            for one in page:
                batch.append(one)
                size, most_bytes = size + one.size, most_bytes - one.size
                is_full = len(batch) == _TRACES_AT_A_TIME or size > _BYTES_AT_A_TIME
                if is_full or most_bytes < 0 or one is page[-1]:
                    yield batch
                    if most_bytes < 0 or self._closed.is_set():
                        return
                    batch, size = [], 0
            if len(page) < expiry.PAGE:
                return
            after = page[-1].revision  # the rest of that commit is left to the next sweep

    def _expire(self, rule: str, batch: list[Candidate], before: float) -> None:
        self._deleted.labels(rule).inc(self._store.expire(batch, before))
        self._has_deleted = True
        self._closed.wait(0.01)  # a lock is not fair, and ingest comes first

    def _compact(self) -> bool:
        commits = self._store.commits
        if is_done := self._store.compact():
            self._has_deleted, self._commits_seen = False, commits
            self._compact_at = time.monotonic() + _COMPACTING_SECONDS
        return is_done

    def _live_share(self) -> float:
        """Deleted rows keep their room until their row group can be dropped or merged."""
        return self._figure(
            "SELECT ((SELECT count(*) FROM internal.spans) + (SELECT count(*) FROM internal.logs))"
            " / greatest(sum(estimated_size), 1) FROM duckdb_tables()"
            " WHERE schema_name = 'internal' AND table_name IN ('spans', 'logs')"
        )

    def _figure(self, query: str) -> float:
        return float(results.rows(self._store.query(query))[0][0] or 0)

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
