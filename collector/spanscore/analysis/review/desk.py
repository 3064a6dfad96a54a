"""Making queues, handing their items out, and taking the answers."""

import secrets
import threading
import time
from collections.abc import Collection, Mapping
from functools import partial

from spanscore.analysis.review.drawing import draw
from spanscore.analysis.review.progress import Progress, Skip, skips
from spanscore.analysis.review.queue import MAX_ITEMS, Drawn, Plan, Queue
from spanscore.errors import DataError, NotFound, SpanscoreError
from spanscore.evals.labels.records import Source, label_row, tasks_of, tidy_name
from spanscore.evals.packs.task import Answer, Task
from spanscore.evals.trace_sql import check_condition
from spanscore.store.api import Changes, Store
from spanscore.store.rows import LabelRow
from spanscore.store.saved import Shelf

HOLD_SECONDS = 600


class Desk:
    def __init__(self, store: Store) -> None:
        self._store, self._shelf = store, Shelf(store, "review queue", Queue)
        # By queue and rater: the item that they have open, and until when it is kept for them.
        self._held: dict[tuple[str, str], tuple[str, float]] = {}
        self._lock = threading.Lock()

    def queues(self) -> list[Queue]:
        return list(self._shelf.all().values())

    def queue(self, name: str) -> Queue:
        if not (found := self._shelf.get(name)):
            raise NotFound(f"There is no queue named {name!r}. It may have been deleted.")
        return found

    def create(self, plan: Plan, tasks: Collection[str], size: int, seed: str = "") -> Queue:
        store, name = self._store, tidy_name(plan.name, "the queue")
        asked = {"run": plan.run_id, "name": name}
        if not (runs := store.query("SELECT pack, live FROM runs WHERE run_id = $run", asked)):
            raise NotFound(f"There is no run {plan.run_id!r}. It may have been deleted.")
        if not (chosen := [task for task in tasks_of(store, plan.run_id) if task.name in tasks]):
            raise SpanscoreError("Choose at least one question.")
        if condition := plan.condition.strip():
            check_condition(condition, "trace")
        own = {"name": name, "condition": condition, "seed": seed or secrets.token_hex(8)}
        queue = Queue(**plan.model_dump() | own | runs.to_pylist()[0], tasks=chosen)
        queue.items = draw(store, queue, size)
        with self._lock:
            if self._shelf.get(name) or store.query(
                "FROM labels WHERE queue = $name LIMIT 1", asked
            ):
                raise SpanscoreError(
                    f"There is, or was, a queue named {name!r}. Choose another name."
                )
            self._shelf.put(name, queue)
        return queue

    def add_items(self, name: str, count: int) -> None:
        with self._lock:
            queue = self.queue(name)
            if len(queue.items) + count > MAX_ITEMS:
                raise SpanscoreError(f"A queue holds at most {MAX_ITEMS:,} items.")
            queue.items += draw(self._store, queue, count)
            self._shelf.put(name, queue)

    def delete(self, name: str) -> None:
        """Its labels stay."""
        skipped = skips(self._store, name)
        rows = [self._shelf.row(name, None), *(skipped.row(key, None) for key in skipped.all())]
        self._store.save(Changes(saved=rows))

    def rater_named(self, typed: str) -> str:
        """In the spelling that they used before, so that one person is one rater."""
        name = tidy_name(typed, "yourself")
        query = "SELECT rater FROM labels WHERE lower(rater) = lower($name) AND source = 'human'"
        return next(
            iter(self._store.query(f"{query} LIMIT 1", {"name": name})[0].to_pylist()), name
        )

    def next_for(self, queue: Queue, rater: str) -> tuple[Drawn | None, Progress]:
        """The item that they have open, or else the first that needs them. It is kept for them."""
        with self._lock:
            progress, now = Progress(self._store, queue), time.monotonic()
            self._held = {key: held for key, held in self._held.items() if held[1] > now}
            own, _ = self._held.pop((queue.name, rater), (None, None))
            held = [
                subject
                for (of, holder), (subject, _) in self._held.items()
                # They may have answered at another of a lake's servers.
                if of == queue.name and not progress.has_seen(holder, subject)
            ]
            for item in sorted(progress.open_to(rater), key=lambda one: one.about.subject != own):
                if held.count(item.about.subject) < progress.places_left(item):
                    self._held[queue.name, rater] = item.about.subject, now + HOLD_SECONDS
                    return item, progress
        return None, progress

    def answer(
        self, queue: Queue, item: Drawn, rater: str, given: Mapping[str, object], note: str = ""
    ) -> None:
        """It is durable on return, and takes the place of what they answered before."""
        rows = labels_from(queue, item, rater, given, note)
        unskipped = skips(self._store, queue.name).row(_skip_key(item, rater), None)
        self._store.save(Changes(labels=rows, saved=[unskipped]))
        with self._lock:
            if self._held.get((queue.name, rater), [None])[0] == item.about.subject:
                del self._held[queue.name, rater]

    def skip(self, queue: Queue, item: Drawn, rater: str) -> None:
        """Others are still offered it."""
        skipped = Skip(queue.run_id, item.about.subject, rater)
        skips(self._store, queue.name).put(_skip_key(item, rater), skipped)


def item_of(queue: Queue, subject: str) -> Drawn:
    if not (found := next((one for one in queue.items if one.about.subject == subject), None)):
        raise NotFound(f"The queue {queue.name!r} has no such item.")
    return found


def labels_from(
    queue: Queue,
    item: Drawn,
    rater: str,
    given: Mapping[str, object],
    note: str = "",
    source: Source = "human",
) -> list[LabelRow]:
    """Raises DataError if an answer is lacking or does not fit."""
    answers = [_read(task, given.get(task.name)) for task in queue.tasks]
    if all(answer is None for answer in answers):
        raise DataError("Answer a question, or skip the item.")
    row = partial(label_row, item.about, rater=rater, source=source, note=note)
    return [
        row(task, answer, choice=queue.choice_of(item, task))
        for task, answer in zip(queue.tasks, answers, strict=True)
    ]


def _read(task: Task, given: object) -> Answer | None:
    if given is None or (isinstance(given, str) and not given.strip()):
        if task.required:
            raise DataError(f"Answer this first: {task.question or task.name}")
        return None
    try:
        return task.read(given)
    except ValueError as error:
        raise DataError(f"{error}.") from None


def _skip_key(item: Drawn, rater: str) -> str:
    return f"{item.about.subject} {rater}"
