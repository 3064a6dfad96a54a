"""What an operator is told of forwarding: in /metrics, on the dashboards, and once in the log."""

import logging
import time
from collections.abc import Iterator
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge

from spanscore.analysis.forwarding.feeds import Feed
from spanscore.evals.wording import counted

log = logging.getLogger(__name__)

Loss = Literal["refused", "no_logs_endpoint", "loop", "deleted"]

_SECONDS_BETWEEN_WARNINGS = 600
_SECONDS_A_LOSS_IS_SHOWN = 3600


class Meters:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["destination", "signal"]
        self.sent = Counter(
            "spanscore_forward_sent", "Records that a backend took.", labels, registry=registry
        )
        self.dropped = Counter(
            "spanscore_forward_dropped",
            "Records that will never reach a backend.",
            [*labels, "reason"],
            registry=registry,
        )
        self.failures = Counter(
            "spanscore_forward_failures",
            "Attempts that failed, and will be made again.",
            labels,
            registry=registry,
        )
        self.lag = Gauge(
            "spanscore_forward_lag_seconds",
            "How long the oldest record that is still to forward has waited.",
            labels,
            registry=registry,
        )


class Status:
    """Of one feed and destination."""

    def __init__(self, meters: Meters, destination: str, feed: Feed) -> None:
        self.waiting_since: float | None = None
        self._destination, self._noun = destination, feed.noun
        labels = destination, feed.table.name
        self._sent, self._failures = meters.sent.labels(*labels), meters.failures.labels(*labels)
        self._dropped = {loss: meters.dropped.labels(*labels, loss) for loss in get_args(Loss)}
        meters.lag.labels(*labels).set_function(self._lag)
        self._hindrance: str | None = None
        self._told_of_hindrance = False
        self._lost, self._last_loss, self._shown_until = 0, "", 0.0
        self._quiet_until: dict[object, float] = {}

    def sent(self, count: int) -> None:
        self._sent.inc(count)
        self.going()

    def going(self) -> None:
        if self._told_of_hindrance:
            log.warning("Forwarding %ss to %s works again.", self._noun, self._destination)
        self._hindrance, self._told_of_hindrance = None, False

    def held_up(self, topic: object, why: str, unforeseen: Exception | None = None) -> None:
        """The log hears once of each topic in an outage, and seldom of one that comes and goes."""
        self._failures.inc()
        self._hindrance = (
            f"Forwarding {self._noun}s to {self._destination} is held up, and they wait in the "
            f"store: {why}"
        )
        if self._is_news(topic):
            self._told_of_hindrance = True
            log.warning("%s", self._hindrance, exc_info=unforeseen)
        if self._told_of_hindrance:
            self._keep_quiet(topic)

    def lost(self, count: int, loss: Loss, why: str) -> None:
        self._dropped[loss].inc(count)
        if loss == "no_logs_endpoint":  # which is how that backend is, and no trouble
            if loss not in self._quiet_until:
                self._keep_quiet(loss)
                log.warning("%s takes no logs, so it gets only spans: %s", self._destination, why)
            return
        self._lost += count
        self._shown_until = time.monotonic() + _SECONDS_A_LOSS_IS_SHOWN
        self._last_loss = (
            f"Gave up forwarding {counted(self._lost, self._noun)} to {self._destination} since "
            f"the start. The latest reason: {why}"
        )
        if self._is_news(loss):
            self._keep_quiet(loss)
            log.warning("%s", self._last_loss)

    def warnings(self) -> Iterator[str]:
        if hindrance := self._hindrance:
            yield hindrance
        if time.monotonic() < self._shown_until:
            yield self._last_loss

    def _lag(self) -> float:
        since = self.waiting_since
        return max(0.0, time.time() - since) if since else 0.0

    def _is_news(self, topic: object) -> bool:
        return time.monotonic() >= self._quiet_until.get(topic, 0)

    def _keep_quiet(self, topic: object) -> None:
        self._quiet_until[topic] = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
