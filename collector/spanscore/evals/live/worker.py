"""The inside of a lane's scoring process."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from spanscore.evals.item import Item
from spanscore.evals.live import work
from spanscore.evals.live.lanes import Share, plan
from spanscore.evals.live.shared_ledger import RemoteLedger
from spanscore.evals.packs import Pack, PackSource, parse_pack
from spanscore.evals.pipeline import Options
from spanscore.evals.supervision.inside import Inside, Task, give_way
from spanscore.llm.client import Client
from spanscore.store.api import Changes


class Setup(NamedTuple):
    sources: Sequence[PackSource]
    lane: str
    concurrency: int


def prepare(inside: Inside, setup: Setup) -> Callable[[Task], Changes]:
    packs = [parse_pack(*source) for source in setup.sources]
    return ready(setup.lane, setup.concurrency, inside, packs)


def ready(
    key: str, concurrency: int, inside: Inside, packs: list[Pack]
) -> Callable[[Task], Changes]:
    [lane] = [lane for lane in plan(packs) if lane.key == key]
    if lane.runs_users_code and not lane.calls_models:  # which mostly waits, but is slow to load
        give_way()
    options = Options(concurrency=concurrency, patient=True)
    if inside.line:
        client = Client(RemoteLedger(inside.line), concurrency=concurrency)
        options = replace(options, ask=client.ask)
        inside.beat_while(lambda: bool(client.busy))
    names = ((share.pack.name, stage.name) for share in lane.shares for stage in share.pack.stages)
    numbers = {name: number for number, name in enumerate(names)}

    def score(task: Task) -> Changes:
        def announce(share: Share, item: Item, stage: str) -> None:
            inside.announce(task.broken, numbers[share.pack.name, stage], item)

        own = replace(options, concurrency=1) if task.one_by_one else options
        return work.score(lane, task.work, own, announce)

    # A piece's objects are collected when it is done. To look at them sooner is wasted work.
    gc.freeze()
    gc.set_threshold(1_000_000)
    return score
