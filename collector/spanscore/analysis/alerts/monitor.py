"""One rule, as a server watches it."""

import copy
import logging
import time
from collections.abc import Sequence

from spanscore.analysis.alerts.checking import check, resolved
from spanscore.analysis.alerts.courier import Courier, unset_variable
from spanscore.analysis.alerts.findings import MAX_GROUPS, Memory
from spanscore.analysis.alerts.notices import title
from spanscore.analysis.alerts.traffic import Traffic
from spanscore.errors import SqlError
from spanscore.evals.digests import digest
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import Pack
from spanscore.evals.packs.alert import DELIVERY, Alert
from spanscore.evals.provenance import Provenance
from spanscore.store.api import Changes, Store
from spanscore.store.rows import AlertRow, CountedRow
from spanscore.store.saved import Shelf

log = logging.getLogger(__name__)

_IDLE_SHARE = 20  # of its time, a rule on a large store works at most this part
_SQL_EVERY_SECONDS = 5.0
_FROM_THE_START = ("silence", "stalled")


class Keeper:
    """Saves a rule's memory, its alerts and their letters together, so that a crash loses none."""

    def __init__(self, store: Store, courier: Courier) -> None:
        self.store, self.courier = store, courier
        self.shelf = Shelf(store, "alert rule", Memory)

    def save(
        self, key: str, memory: Memory, alerts: Sequence[AlertRow], counted: Sequence[int] = ()
    ) -> None:
        rules = self.courier.rules
        posted = [one for one in alerts if (r := rules.get((one.pack, one.name))) and r.webhook]
        saved = [self.shelf.row(key, memory), *map(self.courier.letter, posted)]
        self.store.save(
            Changes(saved=saved, alerts=[*alerts], counted=list(map(CountedRow, counted)))
        )
        self.courier.wake()
        for alert in alerts:
            state = "Resolved" if alert.resolved_ns else "Alert"
            log.warning("%s: %s. %s", state, title(alert), alert.resolution or alert.message)

    def end(self, key: str, memory: Memory, groups: Sequence[str], how: str) -> Memory:
        """Resolve these groups' alerts, and forget what was learnt of them."""
        memory, now = copy.deepcopy(memory), time.time_ns()
        alerts = [resolved(memory.firing.pop(group), now, how) for group in groups]
        memory.groups = {group: one for group, one in memory.groups.items() if group not in groups}
        self.save(key, memory, alerts)
        return memory


class Monitor:
    def __init__(self, keeper: Keeper, pack: Pack, rule: Alert) -> None:
        self._keeper, self.pack, self.rule = keeper, pack, rule
        self.key = key_of(pack, rule)
        self._started_ns, self._due, self._failure = time.time_ns(), 0.0, ""
        setup, kept = _setup(pack, rule), keeper.shelf.get(self.key)
        if kept and kept.setup != setup and kept.firing:
            keeper.end(self.key, kept, list(kept.firing), "The rule or its scoring was changed.")
        self.memory = kept if kept and kept.setup == setup else Memory(setup, self._started_ns)
        self.memory.run_ids = list(dict.fromkeys([*self.memory.run_ids, live_run_id(pack)]))
        keeper.save(self.key, self.memory, [])
        if self.problem:
            log.warning("The alert %s/%s: %s", pack.name, rule.name, self.problem)

    @property
    def problem(self) -> str | None:
        """Why it may fail to tell of trouble."""
        if len(self.memory.groups) >= MAX_GROUPS:
            return f"It watches only the first {MAX_GROUPS} of its groups."
        return self._failure or unset_variable(self.rule)

    def check_if_due(self) -> None:
        if (began := time.monotonic()) < self._due:
            return
        memory, rule = copy.deepcopy(self.memory), self.rule
        traffic = Traffic(self._keeper.store, self.pack, rule, memory.run_ids, live=True)
        times = [self._started_ns] * (rule.type in _FROM_THE_START) + [time.time_ns()]
        try:
            alerts, counted = check(traffic, memory, times)
        except SqlError as error:
            if (failure := f"It cannot be checked: {str(error).splitlines()[0]}") != self._failure:
                log.warning("The alert %s/%s: %s", self.pack.name, rule.name, failure)
            self._failure = failure
        else:
            if memory != self.memory or alerts:
                self._keeper.save(self.key, memory, alerts, counted)
            self.memory, self._failure = memory, ""
        usual = {"drift": 0, "sql": _SQL_EVERY_SECONDS}.get(rule.type, min(rule.seconds / 60, 30))
        self._due = began + max(usual, min(60, _IDLE_SHARE * (time.monotonic() - began)))

    def dismiss(self, alert_id: str) -> None:
        if groups := [
            group for group, one in self.memory.firing.items() if one.alert_id == alert_id
        ]:
            self.memory = self._keeper.end(
                self.key, self.memory, groups, "It was accepted as normal."
            )


def key_of(pack: Pack, rule: Alert) -> str:
    return f"{pack.name}\n{rule.name}"


def _setup(pack: Pack, rule: Alert) -> str:
    """All that the rule's memory depends on. When any of it changes, the rule starts afresh."""
    watched = [rule.stage] if rule.stage else [stage.name for stage in pack.stages]
    stages = sorted(pack.with_needs(watched)) if rule.type in ("drift", "threshold") else []
    manifest = Provenance(pack).manifest()
    settings = rule.model_dump(exclude=set(DELIVERY), exclude_defaults=True)
    return digest([settings, pack.select.model_dump(), list(map(manifest.scoring_of, stages))])
