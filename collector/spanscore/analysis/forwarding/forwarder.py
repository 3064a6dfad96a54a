"""A server's forwarding: a route for each destination and kind of record."""

import time
import uuid

from prometheus_client import CollectorRegistry

from spanscore.analysis.forwarding.destinations import Destination, Forwarding
from spanscore.analysis.forwarding.feeds import Feed, Logs, Spans
from spanscore.analysis.forwarding.route import Route
from spanscore.analysis.forwarding.scores import Scores
from spanscore.analysis.forwarding.status import Meters
from spanscore.evals.evaluation_events import EVENT
from spanscore.store.local import LocalStore
from spanscore.store.saved import Shelf
from spanscore.trace.records import Batch

_GRACE_SECONDS = 2.0


class Forwarder:
    """Start it before any traffic is let in, since a new destination gets what comes after."""

    def __init__(
        self, store: LocalStore, forwarding: Forwarding, registry: CollectorRegistry
    ) -> None:
        meters, shelf = Meters(registry), Shelf(store, "collector", str)
        self._id = shelf.get("id") or ""  # by which it knows its own events
        if forwarding.scores_to and not self._id:
            self._id = str(uuid.uuid4())
            shelf.put("id", self._id)
        feeds: list[tuple[Destination, Feed]]
        feeds = [(to, feed(store)) for to in forwarding.spans_to for feed in (Spans, Logs)]
        feeds += [(to, Scores(store, to.name, self._id)) for to in forwarding.scores_to]
        self._routes = [Route(store, to, feed, meters) for to, feed in feeds]

    def without_own_scores(self, batch: Batch) -> Batch:
        """For what arrives: these are stored already, as the scores that they were made from."""
        if not (self._id and batch.logs):
            return batch
        logs = [
            log for log in batch.logs if log.event_name != EVENT or self._id not in log.resource
        ]
        return Batch(batch.spans, logs)

    def warnings(self) -> list[str]:
        return [warning for route in self._routes for warning in route.status.warnings()]

    def close(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        for route in self._routes:
            route.finish_by(deadline)
        for route in self._routes:
            route.join()
