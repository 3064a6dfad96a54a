"""In place of a supervised process: as many as are needed, on a cluster's workers."""

import pickle
import secrets
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from spanscore.errors import SpanscoreError
from spanscore.evals.cluster.order import Order
from spanscore.evals.cluster.shipping import Ready, Shipment, neighbours
from spanscore.evals.packs import Pack
from spanscore.evals.supervision.inside import Task
from spanscore.evals.supervision.process import Fault

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster


class Remote:
    """For any number of threads at a time. Once `stopping()`, it raises Stopped."""

    def __init__(
        self,
        cluster: "Cluster",
        packs: Sequence[Pack],
        ready: Ready,
        stopping: Callable[[], bool],
        *,
        timeout: float,
        idle_seconds: float,
        asks: str | None = None,
    ) -> None:
        self._cluster, self._stopping, self._name = cluster, stopping, secrets.token_hex(8)
        shipment = pickle.dumps(Shipment.of(packs, ready))
        order = Order(self._name, shipment, neighbours(packs), timeout, idle_seconds, asks)
        self._order = pickle.dumps(order)

    def attempt(self, task: Task) -> Any:
        """A process's answer. Raises Fault, and SpanscoreError if a worker cannot score."""
        try:
            answer = pickle.loads(
                self._cluster.call(self._order, pickle.dumps(task), self._stopping)
            )
            if isinstance(answer, Fault | SpanscoreError):
                raise answer
        except SpanscoreError as error:
            self._cluster.refusals[self._name] = str(error)
            raise
        self._cluster.refusals.pop(self._name, None)
        return answer

    def close(self) -> None:
        self._cluster.refusals.pop(self._name, None)
