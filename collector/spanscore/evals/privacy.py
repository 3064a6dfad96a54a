"""What is kept out of a store, and away from models."""

from collections.abc import Sequence
from dataclasses import dataclass

from spanscore.store.api import Store
from spanscore.trace.records import Batch


@dataclass(frozen=True)
class Privacy:
    keys: Sequence[str] = ()
    patterns: Sequence[str] = ()
    keeps_content: bool = True

    def applied_to(self, batch: Batch) -> Batch:
        return batch


def in_force(store: Store, asked: Privacy) -> Privacy:
    return asked
