"""Counts what the receivers take and turn away, and tells the operator why.

Python's exporter shows neither a partial success nor the message of an error, so the reasons
have to be visible on this side.
"""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter

from spanscore.otlp.decoded import Decoded
from spanscore.otlp.refusals import Cause, Refusal
from spanscore.otlp.signals import LOGS, TRACES

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 60


@dataclass(frozen=True)
class Rejection:
    reason: str
    count: int
    last_time: datetime


class Tally:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(name, description, labels, namespace="spanscore", registry=registry)

        self._spans = counter("spans_accepted", "Spans stored and acknowledged.")
        self._logs = counter("logs_accepted", "Log records stored and acknowledged.")
        self._metrics = counter("metrics_dropped", "Metrics acknowledged and not kept.")
        self._rejected = {
            TRACES: counter("spans_rejected", "Unusable spans in accepted requests."),
            LOGS: counter("logs_rejected", "Unusable log records in accepted requests."),
        }
        self._refused = counter("requests_refused", "Requests refused whole.", "reason")
        for cause in Cause:
            self._refused.labels(cause.label)
        self._rejections: dict[str, Rejection] = {}
        self._quiet_until: dict[str, float] = {}

    def accepted(self, decoded: Decoded) -> None:
        self._spans.inc(len(decoded.batch.spans))
        self._logs.inc(len(decoded.batch.logs))
        self._metrics.inc(decoded.dropped_metrics)
        for (signal, why), count in decoded.rejected.items():
            self._rejected[signal].inc(count)
            reason = f"Rejected a {signal.noun}: {why}"
            self._note(reason, reason, count)

    def refused(self, refusal: Refusal) -> None:
        self._refused.labels(refusal.cause.label).inc()
        self._note(refusal.cause.label, f"Refused a request: {refusal}", 1)

    def totals(self) -> dict[str, int]:
        """Since the start: spans and log records kept, records rejected and requests refused."""

        def total(*counters: Counter) -> int:
            samples = (s for one in counters for metric in one.collect() for s in metric.samples)
            return int(sum(s.value for s in samples if s.name.endswith("_total")))

        return {
            "spans": total(self._spans),
            "logs": total(self._logs),
            "rejected": total(*self._rejected.values()),
            "refused": total(self._refused),
        }

    def rejections(self) -> list[Rejection]:
        return list(self._rejections.values())[::-1]

    def _note(self, topic: str, reason: str, count: int) -> None:
        """Topics are a fixed set. Reasons are not, so one is kept for each topic: the latest."""
        if earlier := self._rejections.pop(topic, None):
            count += earlier.count
        self._rejections[topic] = Rejection(reason, count, datetime.now(UTC))
        if time.monotonic() >= self._quiet_until.get(topic, 0):
            self._quiet_until[topic] = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            logger.warning("%s (%d so far)", reason, count)
