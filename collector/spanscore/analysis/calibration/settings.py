"""How a calibration is worked out. A store keeps this for each pack and task."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from spanscore.stats.alt_test import EPSILON
from spanscore.store.api import Store
from spanscore.store.saved import Shelf


class Settings(BaseModel, frozen=True):
    against: Literal["each", "majority"] = "each"
    epsilon: Annotated[float, Field(ge=0, le=1)] = EPSILON
    labels: Literal["all", "random"] = "all"
    embedding_model: str | None = None


def saved_settings(store: Store, pack: str) -> Shelf[Settings]:
    """By task."""
    return Shelf(store, f"calibration of {pack}", Settings)
