"""What /metrics says of the backlog, scores, the store and the process.

A scrape reads only the queue and the latest model calls. Whatever the store cannot tell just now
is left out, and never given as zero.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spanscore.errors import SpanscoreError
from spanscore.evals.ledger import TARGET
from spanscore.evals.live.lanes import live_run_id, plan
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.result import OUTCOMES
from spanscore.otlp.intake import Intake
from spanscore.store import results
from spanscore.store.api import MAIN_LANE
from spanscore.store.direct import DirectStore

_QUERY_SECONDS = 2
_LONGEST_CALL_NS = 3600 * 10**9
_MOST_MODELS = 50
_OTHER = "(other)"
_RESULTS = ("answered", "cached", "error")


def add_metrics(
    registry: CollectorRegistry, store: DirectStore, scoring: LiveScoring | None, intake: Intake
) -> None:
    """A lake's collector has no `scoring`, and leaves its figures to the coordinator."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=registry)
    about = "Requests that are being read, decoded or committed."
    queued = Gauge("spanscore_ingest_queue_bytes", about, registry=registry)
    queued.set_function(lambda: intake.queued_bytes)
    registry.register(_Metrics(store, scoring))


class _Metrics(Collector):
    def __init__(self, store: DirectStore, scoring: LiveScoring | None) -> None:
        self._store, self._scoring, self._calls = store, scoring, _ModelCalls(store)

    def collect(self) -> Iterator[Metric]:
        store, scoring = self._store, self._scoring
        try:
            about = "Traces and sessions still to score."
            yield GaugeMetricFamily("spanscore_backlog_traces", about, store.backlog())
            if store.lake():
                about = "1 if the lake has a coordinator."
                yield GaugeMetricFamily(
                    "spanscore_coordinator_up", about, bool(store.coordinator())
                )
            if scoring:
                yield from self._lanes(scoring)
                yield self._size()
                self._calls.catch_up()
            readable = True
        except SpanscoreError:
            readable = False
        yield GaugeMetricFamily("spanscore_store_up", "1 if the store could be read.", readable)
        if scoring:
            yield from self._calls.totals()
            yield _scores(scoring)
        yield _memory()

    def _lanes(self, scoring: LiveScoring) -> list[Metric]:
        about = "Traces and sessions that wait in a lane."
        sizes = GaugeMetricFamily("spanscore_lane_backlog", about, labels=["lane"])
        about = "How long ago the oldest of those arrived."
        ages = GaugeMetricFamily("spanscore_lane_oldest_seconds", about, labels=["lane"])
        names = _lane_names(scoring)
        waiting, oldest, now = Counter[str](), dict[str, float](), time.time()
        # What was hurried is dated 0.
        query = "SELECT lane, count(DISTINCT key), min(nullif(arrived_at, 0)) FROM internal.queue"
        for key, count, since in _rows(self._store, f"{query} GROUP BY lane"):
            name = names.get(key, _OTHER)
            waiting[name] += count
            oldest[name] = max(oldest.get(name, 0), now - (since or now))
        for name in dict.fromkeys([*names.values(), *waiting]):
            sizes.add_metric([name], waiting[name])
            ages.add_metric([name], oldest.get(name, 0))
        return [sizes, ages]

    def _size(self) -> Metric:
        about = "The store's file, not counting its write-ahead log; or a lake's files."
        size = GaugeMetricFamily("spanscore_store_bytes", about, labels=["state"])
        used, free = self._store.size()
        size.add_metric(["used"], used)
        size.add_metric(["free"], free)
        return size


def _lane_names(scoring: LiveScoring) -> dict[str, str]:
    """By pack, since a lane's key changes with each edit of it."""
    packs = scoring.packs
    named = {live_run_id(pack): pack.name for pack in packs}
    names = {MAIN_LANE: "main"}
    for lane in plan(packs)[1:]:
        run_id, _, stage = lane.key.partition("/")
        names[lane.key] = f"{named[run_id]}/{stage}"
    return names


def _scores(scoring: LiveScoring) -> Metric:
    about = "Live and received scores. A trace that is scored again counts again."
    scores = CounterMetricFamily("spanscore_scores", about, labels=["pack", "stage", "outcome"])
    # From zero, or Prometheus would not see a stage's first failure as an increase.
    served = [(pack.name, stage.name) for pack in scoring.packs for stage in pack.stages]
    outcomes = {stage: Counter[str]() for stage in served} | scoring.health.outcomes()
    for stage, counts in outcomes.items():
        for outcome in OUTCOMES:
            scores.add_metric([*stage, outcome], counts[outcome])
    return scores


class _ModelCalls:
    """Counted from the store, which also has the calls of runs and of commands beside the server.

    A call is stored some time after it starts, so the last hour's are counted afresh each time.
    """

    def __init__(self, store: DirectStore) -> None:
        self._store, self._lock = store, threading.Lock()
        self._settled_until = time.time_ns()
        self._models: dict[str, None] = {}
        self._settled: Counter[tuple[str, str]] = Counter()  # by model, and what is counted
        self._totals: Counter[tuple[str, str]] = Counter()

    def catch_up(self) -> None:
        with self._lock:
            until = max(self._settled_until, time.time_ns() - _LONGEST_CALL_NS)
            settled, recent = self._settled.copy(), Counter[tuple[str, str]]()
            for is_settled, model, *figures in self._calls(until):
                if len(self._models) < _MOST_MODELS:
                    self._models[model] = None
                name = model if model in self._models else _OTHER
                for what, figure in zip((*_RESULTS, "unpriced", "usd"), figures, strict=True):
                    (settled if is_settled else recent)[name, what] += figure
            self._settled, self._settled_until = settled, until
            self._totals |= settled + recent  # never less, though calls may have been deleted

    def totals(self) -> Iterator[Metric]:
        about = "Calls that spanscore made to a model."
        calls = CounterMetricFamily("spanscore_model_calls", about, labels=["model", "result"])
        about = "Answered calls with no known price, which the cost leaves out."
        unpriced = CounterMetricFamily("spanscore_model_unpriced_calls", about, labels=["model"])
        about = "What those calls cost, in US dollars."
        cost = CounterMetricFamily("spanscore_model_cost_usd", about, labels=["model"])
        with self._lock:
            for model in dict.fromkeys(model for model, _ in self._totals):
                for result in _RESULTS:
                    calls.add_metric([model, result], self._totals[model, result])
                unpriced.add_metric([model], self._totals[model, "unpriced"])
                cost.add_metric([model], self._totals[model, "usd"])
        yield from (calls, unpriced, cost)

    def _calls(self, settled_until: int) -> list[list[Any]]:
        answered = "error IS NULL AND NOT cached"
        return _rows(
            self._store,
            f"""
            SELECT started_ns < {settled_until}, model, count(*) FILTER ({answered}),
                count(*) FILTER (cached), count(*) FILTER (error IS NOT NULL AND NOT cached),
                count(*) FILTER ({answered} AND cost_usd IS NULL),
                coalesce(sum(cost_usd) FILTER (NOT cached), 0)
            FROM internal.eval_calls
            WHERE started_ns >= {self._settled_until} AND model <> '{TARGET}' GROUP BY ALL""",
        )


def _memory() -> Metric:
    import psutil

    total, server = 0, psutil.Process()
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.Error):  # it has just ended
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    about = "Memory of the server and its scoring processes, with shared pages counted once."
    return GaugeMetricFamily("spanscore_memory_bytes", about, total)


def _rows(store: DirectStore, query: str) -> list[list[Any]]:
    return results.rows(store.query(query, timeout=_QUERY_SECONDS))
