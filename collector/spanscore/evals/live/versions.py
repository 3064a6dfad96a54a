"""The packs that are saved in a store, each with all its versions."""

from dataclasses import dataclass
from datetime import datetime

from spanscore.store.api import Store
from spanscore.store.saved import Shelf


@dataclass(frozen=True)
class Version:
    version: str
    text: str
    saved_at: datetime


def saved_packs(store: Store) -> Shelf[list[Version]]:
    """By name, with the newest version last."""
    return Shelf(store, "pack", list[Version])
