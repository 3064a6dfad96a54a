"""What a Dask worker is told with each task, so that it needs no memory of earlier ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Order(NamedTuple):
    name: str  # tasks with the same one share processes
    shipment: bytes  # for those processes to unpickle
    folders: Sequence[Mapping[str, bytes]]  # the modules that scorers import, by their paths
    timeout: float  # of a scorer's call
    idle_seconds: float  # after which a process is ended
    asks: str | None  # the Dask queue that takes calls to models
