"""Saving a rule's memory, its alerts and their letters together, so that a crash loses none."""

import copy
import logging
import time
from collections.abc import Sequence

from spanscore.analysis.alerts import notices
from spanscore.analysis.alerts.checking import resolved
from spanscore.analysis.alerts.courier import Courier
from spanscore.analysis.alerts.findings import Memory
from spanscore.store.api import Changes, Store
from spanscore.store.rows import AlertRow, CountedRow
from spanscore.store.saved import Shelf

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, store: Store, courier: Courier) -> None:
        self.store, self.courier = store, courier
        self.shelf = Shelf(store, "alert rule", Memory)

    def save(
        self,
        key: str,
        memory: Memory,
        alerts: Sequence[AlertRow] = (),
        counted: Sequence[CountedRow] = (),
    ) -> None:
        letters = [row for alert in alerts for row in self.courier.letters(alert)]
        saved = [self.shelf.row(key, memory), *letters]
        self.store.save(Changes(saved=saved, alerts=[*alerts], counted=[*counted]))
        if letters:
            self.courier.wake()
        for alert in alerts:
            log.warning("%s", notices.sentence(alert))

    def end(
        self, key: str, memory: Memory, groups: Sequence[str], how: str, *, forget: bool
    ) -> Memory:
        """Resolve these groups' alerts. Only if it is to `forget` does it learn them afresh."""
        memory, now = copy.deepcopy(memory), time.time_ns()
        alerts = [resolved(memory.firing.pop(group), now, how) for group in groups]
        for group in groups if forget else ():
            memory.groups.pop(group, None)
        self.save(key, memory, alerts)
        return memory
