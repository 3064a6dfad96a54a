"""Passing spans and scores on to other OTLP backends."""

from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry

from spanscore.store.local import LocalStore


@dataclass(frozen=True)
class Forwarding:
    spans_to: Sequence[str] = ()
    scores_to: Sequence[str] = ()


class Forwarder:
    def __init__(
        self, store: LocalStore, forwarding: Forwarding, registry: CollectorRegistry
    ) -> None:
        pass

    def close(self) -> None:
        pass
