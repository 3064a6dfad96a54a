"""Knowing a store's forwarded scores when another backend sends them back."""

import uuid

from spanscore.evals.evaluation_events import EVENT
from spanscore.store.api import Store
from spanscore.store.saved import Shelf
from spanscore.trace.records import Batch


def sender_id(store: Store, *, create: bool = False) -> str:
    """The id that its scores are sent under. It is empty if none has ever been sent."""
    shelf = Shelf(store, "collector", str)
    id_ = shelf.get("id") or ""
    if create and not id_:
        shelf.put("id", id_ := str(uuid.uuid4()))
    return id_


def without_own_scores(batch: Batch, id_: str) -> Batch:
    """For what arrives: these are stored already, as the scores that they were made from."""
    if not (id_ and batch.logs):
        return batch
    logs = [log for log in batch.logs if log.event_name != EVENT or id_ not in log.resource]
    return Batch(batch.spans, logs)
