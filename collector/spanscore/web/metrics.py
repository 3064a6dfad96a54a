"""What /metrics says of scoring and of the store."""

from prometheus_client import CollectorRegistry, Gauge

from spanscore.evals.live.scoring import LiveScoring
from spanscore.store.local import LocalStore


def add_metrics(registry: CollectorRegistry, store: LocalStore, scoring: LiveScoring) -> None:
    backlog = Gauge("spanscore_backlog_traces", "Traces still to score.", registry=registry)
    backlog.set_function(store.backlog)
