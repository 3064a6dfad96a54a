"""One rule, as a server watches it."""

import copy
import logging
import time

from spanscore.analysis.alerts.checking import check
from spanscore.analysis.alerts.findings import MAX_GROUPS, Memory, Times
from spanscore.analysis.alerts.keeper import Keeper
from spanscore.analysis.alerts.traffic import Traffic
from spanscore.evals.digests import digest
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import Pack
from spanscore.evals.packs.alert import DELIVERY, Alert
from spanscore.evals.provenance import Provenance

log = logging.getLogger(__name__)

_IDLE_SHARE = 20  # of its time, a rule on a large store works at most this part
_EVERY_SECONDS = {"drift": 0.0, "sql": 5.0}  # the others go by their window


class Monitor:
    def __init__(self, keeper: Keeper, pack: Pack, rule: Alert) -> None:
        self._keeper, self.pack, self.rule = keeper, pack, rule
        self.key = key_of(pack, rule)
        self._started_ns, self._due, self._failure = time.time_ns(), 0.0, ""
        setup, kept = _setup(pack, rule), keeper.shelf.get(self.key)
        if kept and kept.setup != setup and kept.firing:
            how = "The rule or its scoring was changed."
            keeper.end(self.key, kept, list(kept.firing), how, forget=True)
        self.memory = kept if kept and kept.setup == setup else Memory(setup, self._started_ns)
        self.memory.run_ids = list(dict.fromkeys([*self.memory.run_ids, live_run_id(pack)]))
        keeper.save(self.key, self.memory)
        if self.problem:
            log.warning("The alert %s/%s: %s", pack.name, rule.name, self.problem)

    @property
    def problem(self) -> str | None:
        """Why it may fail to tell of trouble."""
        is_full = len(self.memory.groups) >= MAX_GROUPS
        return (
            self._failure
            or self._keeper.courier.problem((self.pack.name, self.rule.name))
            or (f"It watches only the first {MAX_GROUPS} of its groups." if is_full else None)
        )

    def check_if_due(self) -> None:
        """What stops the check is raised only the first time, and stays as its `problem`."""
        if (began := time.monotonic()) < self._due:
            return
        rule = self.rule
        try:
            self._check()
            self._failure = ""
        except Exception as error:  # whatever blinds a rule has to be seen
            cause = str(error).partition("\n")[0] or type(error).__name__
            failure, before = f"It cannot be checked: {cause}", self._failure
            self._failure = failure
            if failure != before:
                raise
        finally:
            usual = _EVERY_SECONDS.get(rule.type, min(rule.seconds / 60, 30))
            self._due = began + max(usual, min(60, _IDLE_SHARE * (time.monotonic() - began)))

    def accept(self, alert_id: str) -> None:
        """Resolve it, and learn afresh what is normal for its group."""
        firing, keeper = self.memory.firing, self._keeper
        if groups := [group for group, one in firing.items() if one.alert_id == alert_id]:
            how = "It was accepted as normal." if self.can_relearn else "It was resolved by hand."
            self.memory = keeper.end(self.key, self.memory, groups, how, forget=True)

    @property
    def can_relearn(self) -> bool:
        """Whether an alert that is accepted stays away while the traffic stays as it is."""
        if self.rule.type == "drift":
            return self.rule.baseline is None
        return self.rule.type == "silence" and bool(self.rule.by)

    def _check(self) -> None:
        memory, now = copy.deepcopy(self.memory), time.time_ns()
        memory.cursor_ns = min(memory.cursor_ns, now)  # the clock may have been set back
        traffic = Traffic(self._keeper.store, self.pack, self.rule, memory.run_ids, live=True)
        alerts, counted = check(traffic, memory, Times(self._started_ns, [now]))
        if memory != self.memory or alerts or counted:
            self._keeper.save(self.key, memory, alerts, counted)
        self.memory = memory


def key_of(pack: Pack, rule: Alert) -> str:
    return f"{pack.name}\n{rule.name}"


def _setup(pack: Pack, rule: Alert) -> str:
    """All that the rule's memory depends on. When any of it changes, the rule starts afresh."""
    scoring = []
    if rule.type in ("drift", "threshold"):
        watched = [rule.stage] if rule.stage else [stage.name for stage in pack.stages]
        scoring = list(
            map(Provenance(pack).manifest().scoring_of, sorted(pack.with_needs(watched)))
        )
    settings = rule.model_dump(exclude=set(DELIVERY), exclude_defaults=True)
    return digest([settings, pack.select.model_dump(), scoring])
