"""A server's watch over the alert rules of the packs that it serves."""

import logging
import threading
from collections.abc import Callable, Sequence

from spanscore.analysis.alerts.courier import Courier
from spanscore.analysis.alerts.keeper import Keeper
from spanscore.analysis.alerts.monitor import Monitor, key_of
from spanscore.analysis.alerts.notices import Address
from spanscore.errors import SpanscoreError
from spanscore.evals.packs import Pack
from spanscore.store.api import Store

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0


class Watcher:
    def __init__(self, store: Store, packs: Callable[[], Sequence[Pack]], address: Address) -> None:
        self._packs, self._keeper = packs, Keeper(store, Courier(store, address))
        self.monitors: dict[str, Monitor] = {}
        self._followed: list[Pack] | None = None
        self._last_problem = ""
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._follow_the_packs()
        self._thread = threading.Thread(target=self._watch, name="alerts", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2)  # a check that is cut short changes nothing
        self._keeper.courier.close()

    def undelivered(self) -> dict[str, str]:
        return self._keeper.courier.undelivered()

    def accept(self, alert_id: str) -> None:
        with self._lock:
            for monitor in self.monitors.values():
                monitor.accept(alert_id)

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            self._attempt(self._follow_the_packs, "Alerts cannot follow their packs")
            for one in self.monitors.values():
                self._attempt(one.check_if_due, f"The alert {one.pack.name}/{one.rule.name}")

    def _attempt(self, step: Callable[[], None], about: str) -> None:
        try:
            with self._lock:
                if not self._closed.is_set():
                    step()
        except Exception as error:
            problem = f"{about}: {error}".partition("\n")[0]
            if problem != self._last_problem and not self._closed.is_set():
                log.error("%s", problem, exc_info=not isinstance(error, SpanscoreError))
            self._last_problem = problem

    def _follow_the_packs(self) -> None:
        if (packs := list(self._packs())) == self._followed:
            return
        keeper = self._keeper
        wanted = {key_of(pack, rule): (pack, rule) for pack in packs for rule in pack.alerts}
        keeper.courier.follow({(pack.name, rule.name): rule for pack, rule in wanted.values()})
        # The others go first, so that if a step fails none goes on with a memory that was replaced.
        same = self.monitors = {key: one for key, one in self.monitors.items() if one.pack in packs}
        for key, memory in keeper.shelf.all().items():
            if key not in wanted and memory.firing:
                how = "Its rule is no longer served."
                keeper.end(key, memory, list(memory.firing), how, forget=False)
        self.monitors = {key: same.get(key) or Monitor(keeper, *wanted[key]) for key in wanted}
        self._followed = packs
