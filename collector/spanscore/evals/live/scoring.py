"""A server's live scoring: a driver for each lane, and what they share."""

import os
import threading
import time
from collections.abc import Collection, Sequence

from spanscore.evals.cluster import connect
from spanscore.evals.ledger import DailyBudget, StoreLedger
from spanscore.evals.live.driver import Driver, Limits
from spanscore.evals.live.health import Health
from spanscore.evals.live.lanes import Lane, live_run, live_run_id, plan
from spanscore.evals.live.succession import Succession
from spanscore.evals.packs import Pack
from spanscore.store.api import MAIN_LANE, Changes
from spanscore.store.direct import DirectStore

_GRACE_SECONDS = 4.0  # for the calls under way when a pack is switched off
_MOST_CACHED = 50_000  # each takes memory, and a server goes on for years


class LiveScoring:
    """It scores nothing until `serve` is first called, and never unless it is `enabled`."""

    def __init__(self, store: DirectStore, limits: Limits, *, enabled: bool = True) -> None:
        self.packs: tuple[Pack, ...] = ()  # those that score new traffic now
        self.health = Health()
        self.enabled = enabled
        self._store, self._limits = store, limits
        self._succession = Succession(store)
        self._ledger: StoreLedger | None = None
        self._drivers: dict[str, Driver] = {}
        self._retiring: set[str] = set()  # lanes that are kept until their backlog is scored
        self._lock = threading.RLock()
        self._cluster = None
        if enabled and limits.cluster:
            self._cluster = connect(limits.cluster, patient=True)
            self.health.include(self._cluster.warnings)

    def serve(self, packs: Sequence[Pack]) -> None:
        """Score with these from now on. They were loaded in the environment as it is now."""
        if not self.enabled:
            return
        with self._lock:
            changed = set(map(live_run_id, packs)) != set(map(live_run_id, self.packs))
            if changed or not self._drivers:
                self._change(packs)
            for driver in self._drivers.values():
                driver.renew(os.environ)

    def tidy(self) -> None:
        """End the lanes of earlier packs that have scored all that was theirs."""
        with self._lock:
            if done := [key for key in self._retiring if not self._store.waiting_in(key)]:
                self._end(done, grace=0)
                self._announce()

    def stop(self, grace: float) -> None:
        """Score the traces that have a root, for up to `grace` seconds. The rest stay queued."""
        with self._lock:
            # The main lane first, since it feeds the others.
            self._end(sorted(self._drivers, key=lambda key: key != MAIN_LANE), grace)
            if self._ledger:
                self._ledger.close()
            if self._cluster:
                self._cluster.close()

    def _change(self, packs: Sequence[Pack]) -> None:
        lanes = {lane.key: lane for lane in plan(packs)}
        before, names = set(map(live_run_id, self.packs)), {pack.name for pack in packs}
        self._store.save(Changes(runs=[live_run(p) for p in packs if live_run_id(p) not in before]))
        # What it had in hand is either saved whole, or still in the queue for its successor.
        if main := self._drivers.pop(MAIN_LANE, None):
            main.stop()
        self.health.keep_only([pack.name for pack in packs if live_run_id(pack) in before])
        self._succession.follow(packs)
        self._retiring = self._drivers.keys() - lanes.keys()
        new = [lane for key, lane in lanes.items() if key not in self._drivers]
        self._drivers |= {lane.key: self._start(lane) for lane in new}
        self.packs = tuple(packs)
        self._announce()
        # Off means that spending stops. That backlog waits in the store until it is on again.
        retiring = (self._drivers[key].lane for key in self._retiring)
        off = [one for one in retiring if one.calls_models and one.shares[0].pack.name not in names]
        self._end([lane.key for lane in off], _GRACE_SECONDS)
        self._announce()

    def _start(self, lane: Lane) -> Driver:
        if lane.calls_models and not self._ledger:
            budget = DailyBudget(self._store, self._limits.daily_caps)
            self._ledger = StoreLedger(self._store, budget, most_cached=_MOST_CACHED)
        return Driver(
            self._store,
            lane,
            self._limits,
            self._ledger,
            self.health,
            self._succession,
            self._cluster,
        )

    def _end(self, keys: Collection[str], grace: float) -> None:
        deadline = time.monotonic() + grace
        for key in keys:
            self._drivers[key].drain(deadline)
        for key in keys:
            self._drivers.pop(key).stop()
            self._retiring.discard(key)
            self.health.forget_lane(key)

    def _announce(self) -> None:
        self._store.serve_lanes(list(map(live_run_id, self.packs)), list(self._drivers))
