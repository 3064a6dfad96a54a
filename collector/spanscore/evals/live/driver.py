"""Driving each lane: take what is due from the store, have it scored, save the rows."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from spanscore.errors import SpanscoreError, StoreError
from spanscore.evals.concurrency import CONCURRENCY
from spanscore.evals.ledger import DEFAULT_CAPS, StoreLedger
from spanscore.evals.live import work
from spanscore.evals.live.deferral import Deferral
from spanscore.evals.live.health import Health
from spanscore.evals.live.lanes import Lane
from spanscore.evals.live.shared_ledger import serve_ledger
from spanscore.evals.live.succession import Succession
from spanscore.evals.live.supervisor import InProcess, OnCluster, Stopped, Supervisor
from spanscore.evals.pace import Pace
from spanscore.evals.sessions import Gathered, read_stored
from spanscore.evals.sources import in_pieces
from spanscore.evals.supervision.inside import Parcel
from spanscore.llm.budget import Caps
from spanscore.store.api import Changes
from spanscore.store.direct import DirectStore
from spanscore.trace.records import Batch

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.05
_RETRY_SECONDS = 2.0
_MAX_PIECE = 500
_MOST_AT_ONCE = 32  # each piece is held in memory until it is scored
# A save costs much the same whatever its size, and holds up ingest. So after a piece, the next one
# gathers for this long a trace: no time at all in light traffic, and up to a second in heavy.
_GATHERING_SECONDS = 0.002
# Exporters send every 5 s. Waiting past that spares paying for a trace that is still growing.
_PAID_SETTLE_SECONDS = 6.0


@dataclass(frozen=True)
class Limits:
    settle: float = 1.0
    trace_timeout: float = 60.0
    scorer_timeout: float = 60.0
    concurrency: int = CONCURRENCY
    daily_caps: Caps = DEFAULT_CAPS
    cluster: str | None = None  # a Dask scheduler's address


class Driver:
    """A thread waits for each piece being scored, while one more saves one and reads the next."""

    def __init__(
        self,
        store: DirectStore,
        lane: Lane,
        limits: Limits,
        ledger: StoreLedger | None,
        health: Health,
        succession: Succession,
        cluster: "Cluster | None",
    ) -> None:
        self._succession = succession
        self._store, self.lane, self._limits = store, lane, limits
        self._health, self._deferral = health, Deferral(of_sessions=lane.of_sessions)
        to_ledger = None
        if ledger and lane.calls_models:
            run_id, told = lane.shares[0].run_id, self._deferral.observe
            to_ledger = partial(serve_ledger, ledger, run_id=run_id, on_call=told)
        self._supervisor: Supervisor = (
            OnCluster(lane, limits.scorer_timeout, limits.concurrency, cluster)
            if cluster and not lane.calls_models
            else InProcess(lane, limits.scorer_timeout, limits.concurrency, to_ledger)
        )
        # A session waits for its next turn as a trace does for its next span.
        self._settle = limits.settle if lane.is_main or lane.of_sessions else 0.0
        if lane.calls_models:
            self._settle = max(limits.settle, _PAID_SETTLE_SECONDS)
        self._pace = Pace(smallest=2 * limits.concurrency) if lane.calls_models else Pace()
        self._taken: set[str] = set()
        self._suspects = 0  # how many traces to score singly, to find one that broke the process
        self._last_problem = ""
        self._gathering_until = 0.0
        self._draining = False
        self._stopped = threading.Event()
        self._taking, self._scoring = threading.Lock(), self._supervisor.turn
        self._threads: list[threading.Thread] = []
        with self._taking:
            self._add_threads()

    def renew(self, environment: Mapping[str, str]) -> None:
        """If its keys have changed, start another process, once the piece in hand is scored."""
        if self._supervisor.renew(environment):
            threading.Thread(target=self._get_ready, name="lane", daemon=True).start()

    def drain(self, deadline: float) -> None:
        self._draining = True
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def stop(self) -> None:
        self._stopped.set()
        self._supervisor.interrupt()
        for thread in self._threads:
            thread.join()
        with self._scoring:
            self._supervisor.close()

    def _add_threads(self) -> None:
        while len(self._threads) <= min(self._supervisor.width, _MOST_AT_ONCE):
            thread = threading.Thread(target=self._run, name="lane", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _get_ready(self) -> None:
        with self._scoring, suppress(Stopped, SpanscoreError):  # reported when it is first needed
            self._supervisor.start()

    def _run(self) -> None:
        self._get_ready()
        while not self._stopped.is_set():
            taken: dict[str, int] = {}
            try:
                with self._taking:
                    due = self._wait_for_work()
                    piece = self._read(due)
                    taken = {key: due[key] for key, _ in piece}
                    self._taken.update(taken)
                    self._add_threads()  # a cluster can grow
                self._score(piece, taken)
                self._last_problem = ""
            except Stopped:
                return
            except Exception as error:
                self._report(error)
                self._stopped.wait(_RETRY_SECONDS)
            finally:
                self._taken.difference_update(taken)

    def _wait_for_work(self) -> dict[str, int]:
        while True:
            seen, draining = self._state(), self._draining
            if draining and self.lane.calls_models:  # what it has begun is finished, and no more
                raise Stopped
            limit = 1 if self._suspects else min(self._pace.size, _MAX_PIECE)
            due = self._store.due(
                self.lane.key,
                settle=0.0 if draining else self._settle,
                timeout=self._limits.trace_timeout,
                limit=limit,
                taken=self._taken.copy() | self._deferral.resting(),
            )
            full = len(due.revisions) == limit
            if due.revisions and (full or draining or time.monotonic() >= self._gathering_until):
                self._gathering_until = time.monotonic() + _GATHERING_SECONDS * len(due.revisions)
                return due.revisions
            if due.revisions:
                self._stopped.wait(self._gathering_until - time.monotonic())
                continue
            while True:
                if draining or self._stopped.wait(_IDLE_SECONDS):
                    raise Stopped
                changed = self._state() != seen
                if changed or self._draining or time.time() >= (due.next_at or math.inf):
                    break

    def _state(self) -> tuple[int, int, int]:
        """While this stays the same, nothing more can be due but through the passing of time."""
        return self._store.commits, len(self._taken), len(self._deferral.resting())

    def _read(self, due: dict[str, int]) -> list[Gathered]:
        """The first of what is due, and as much more as makes a piece of modest size."""
        if self.lane.of_sessions:
            return next(in_pieces(read_stored(self._store, list(due))))
        # A trace that has changed since it fell due is on its way through the main lane again.
        return [
            Gathered(key, records if revision == due[key] else Batch())
            for key, revision, records in self._store.read_some(list(due))
        ]

    def _score(self, piece: list[Gathered], due: dict[str, int]) -> None:
        parcel = Parcel([one for one in piece if one.records.spans])
        with self._scoring:
            started = time.monotonic()
            changes = self._supervisor.score(parcel)
            if changes is None:
                self._suspects += len(piece)
                return
            self._suspects = max(0, self._suspects - 1)
            self._pace.observe(len(piece), time.monotonic() - started)
            if self.lane.calls_models:
                deferred = self._deferral.sift(changes, due)
                due = {key: revision for key, revision in due.items() if key not in deferred}
                self._health.outage(self.lane.key, self._deferral.reason)
                self._stopped.wait(self._deferral.pause_left())
        self._health.observe(changes.scores)
        try:
            self._save(changes, due)
        except StoreError:
            raise
        except Exception as error:  # rows that the store will never take must not block the lane
            self._report(error)
            if len(piece) > 1:
                self._suspects += len(piece)
            else:
                reason = f"Its rows cannot be stored: {type(error).__name__}."
                self._save(work.give_up(self.lane, piece[0], reason), due)

    def _save(self, changes: Changes, due: dict[str, int]) -> None:
        work.supersede(changes, self.lane, due)
        changes.finished_lane = self.lane.key
        if self.lane.of_sessions:
            self._succession.save(self.lane.shares[0].run_id, changes)
        else:
            self._store.save(changes)

    def _report(self, error: Exception) -> None:
        if str(error) != self._last_problem:
            self._last_problem = str(error)
            unforeseen = not isinstance(error, SpanscoreError)
            log.error("Scoring is held up: %s", error, exc_info=unforeseen)
