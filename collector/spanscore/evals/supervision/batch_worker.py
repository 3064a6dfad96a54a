"""The inside of a process that scores a command's items."""

import gc
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from spanscore.evals.concurrency import Waiter
from spanscore.evals.item import Item
from spanscore.evals.packs import Pack, PackSource, parse_pack
from spanscore.evals.pipeline import Options, score_items
from spanscore.evals.result import Result
from spanscore.evals.supervision.calling import Caller
from spanscore.evals.supervision.inside import Inside, Partial, Task

Done = list[tuple[int, list[Result]]]

_SENDING_SECONDS = 0.02  # as much work as a fault may cause to be done again


class Parcel(NamedTuple):
    """An item without its span, which would be pickled apart from its trace."""

    number: int
    item: Item
    span_id: str | None

    @classmethod
    def of(cls, number: int, item: Item) -> "Parcel":
        if item.span and item.trace:
            return cls(number, replace(item, span=None), item.span.span_id)
        return cls(number, item, None)

    def opened(self) -> Item:
        if self.span_id is not None and self.item.trace:
            self.item.span = self.item.trace.span(self.span_id)
        return self.item


class Work(NamedTuple):
    parcels: Sequence[Parcel]
    only: Collection[str] | None
    run_id: str
    concurrency: int  # 1 if no stage is async


def prepare(inside: Inside, source: PackSource) -> Callable[[Task], Done]:
    pack, options = parse_pack(*source), Options()
    if inside.line:
        caller = Caller(inside.line)
        options = Options(ask=caller.answer)
        inside.beat_while(caller.is_waiting)
    gc.freeze()
    gc.set_threshold(50_000)
    return partial(_score, inside, pack, options)


def _score(inside: Inside, pack: Pack, options: Options, task: Task) -> Done:
    work: Work = task.work
    numbers = {stage.name: number for number, stage in enumerate(pack.stages)}
    options = replace(
        options,
        only=work.only,
        run_id=work.run_id,
        waiter=(waiter := Waiter()),
        on_call=lambda item, stage: inside.announce(task.broken, numbers[stage], item),
    )
    done: Done = []
    sending, send_at = threading.Lock(), 0.0

    def score(parcel: Parcel) -> None:
        nonlocal send_at
        [results] = score_items(pack, [parcel.opened()], options)
        with sending:
            done.append((parcel.number, results))
            if work.concurrency > 1 or time.monotonic() > send_at:
                inside.pipe.send(Partial(done))
                done.clear()
                send_at = time.monotonic() + _SENDING_SECONDS

    if work.concurrency > 1 and not task.one_by_one:
        waiter.map(score, work.parcels, work.concurrency)
    else:
        for parcel in work.parcels:
            score(parcel)
    return done
