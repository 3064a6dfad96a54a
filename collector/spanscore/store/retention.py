"""Deleting what is too old, or too much."""

from dataclasses import dataclass

from prometheus_client import CollectorRegistry

from spanscore.store.local import LocalStore


@dataclass(frozen=True)
class Retention:
    seconds: float | None = None
    plain_seconds: float | None = None
    max_bytes: int | None = None


class Sweeper:
    def __init__(
        self, store: LocalStore, retention: Retention, registry: CollectorRegistry
    ) -> None:
        pass

    def close(self) -> None:
        pass
