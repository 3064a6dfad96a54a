"""A server's forwarding: a route for each destination and kind of record."""

import time

from prometheus_client import CollectorRegistry

from spanscore.analysis.forwarding.destinations import Destination, Forwarding
from spanscore.analysis.forwarding.feeds import Feed, Logs, Spans
from spanscore.analysis.forwarding.own_scores import sender_id
from spanscore.analysis.forwarding.route import Route
from spanscore.analysis.forwarding.scores import Scores
from spanscore.analysis.forwarding.status import Meters
from spanscore.store.direct import DirectStore

_GRACE_SECONDS = 2.0


class Forwarder:
    """Start it before any traffic is let in, since a new destination gets what comes after."""

    def __init__(
        self, store: DirectStore, forwarding: Forwarding, registry: CollectorRegistry
    ) -> None:
        meters, id_ = Meters(registry), sender_id(store, create=bool(forwarding.scores_to))
        feeds: list[tuple[Destination, Feed]]
        feeds = [(to, feed(store)) for to in forwarding.spans_to for feed in (Spans, Logs)]
        feeds += [(to, Scores(store, to.name, id_)) for to in forwarding.scores_to]
        self._routes = [Route(store, to, feed, meters) for to, feed in feeds]

    def warnings(self) -> list[str]:
        return [warning for route in self._routes for warning in route.status.warnings()]

    def close(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        for route in self._routes:
            route.finish_by(deadline)
        for route in self._routes:
            route.join()
