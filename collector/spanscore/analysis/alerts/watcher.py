"""A server's watch over the alert rules of the packs that it serves."""

import logging
import threading
from collections.abc import Callable, Sequence

from spanscore.analysis.alerts.courier import Courier, Letter
from spanscore.analysis.alerts.monitor import Keeper, Monitor, key_of
from spanscore.analysis.alerts.notices import Address
from spanscore.errors import SpanscoreError
from spanscore.evals.packs import Pack
from spanscore.store.api import Store
from spanscore.store.rows import AlertRow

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

    def firing(self) -> list[AlertRow]:
        """The newest first."""
        alerts = (
            one for monitor in self.monitors.values() for one in monitor.memory.firing.values()
        )
        return sorted(alerts, key=lambda alert: -alert.fired_ns)

    def undelivered(self) -> list[Letter]:
        return self._keeper.courier.waiting()

    def dismiss(self, alert_id: str) -> None:
        """Resolve it, and learn afresh what is normal."""
        with self._lock:
            for monitor in self.monitors.values():
                monitor.dismiss(alert_id)

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            if self._attempt(self._follow_the_packs):
                for monitor in self.monitors.values():
                    self._attempt(monitor.check_if_due)

    def _attempt(self, step: Callable[[], None]) -> bool:
        try:
            with self._lock:
                if not self._closed.is_set():
                    step()
        except Exception as error:
            if str(error) != self._last_problem and not self._closed.is_set():
                unforeseen = not isinstance(error, SpanscoreError)
                log.error("Alerts are held up: %s", error, exc_info=unforeseen)
            self._last_problem = str(error)
            return False
        return True

    def _follow_the_packs(self) -> None:
        if (packs := list(self._packs())) == self._followed:
            return
        keeper = self._keeper
        wanted = {key_of(pack, rule): (pack, rule) for pack in packs for rule in pack.alerts}
        keeper.courier.rules |= {(pack.name, rule.name): rule for pack, rule in wanted.values()}
        for key, memory in keeper.shelf.all().items():
            if key not in wanted and memory.firing:
                keeper.end(key, memory, list(memory.firing), "Its rule is no longer served.")
        same = {key: one for key, one in self.monitors.items() if one.pack in packs}
        self.monitors = {key: same.get(key) or Monitor(keeper, *wanted[key]) for key in wanted}
        self._followed = packs
        keeper.courier.wake()
