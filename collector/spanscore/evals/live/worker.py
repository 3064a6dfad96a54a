"""The inside of a scoring process."""

import gc
import os
import signal
import threading
import time
import zlib
from collections.abc import Mapping, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from spanscore.errors import PackError
from spanscore.evals.item import Item
from spanscore.evals.live import work
from spanscore.evals.live.lanes import Lane, Share, plan
from spanscore.evals.live.shared_ledger import RemoteLedger
from spanscore.evals.packs import PackSource, parse_pack
from spanscore.evals.pipeline import Options
from spanscore.evals.processes import exit_with_parent
from spanscore.evals.result import Unusable
from spanscore.evals.sessions import Gathered
from spanscore.llm.client import Client

# The slots of the heartbeat: a count of scorer calls, and which call was the last.
CALLS, SHARE, STAGE, ITEM = range(4)
EVERY_ITEM = -1

Call = tuple[int, int, int]  # the numbers of a share and of a stage, and a hash of an item's id


class Task(NamedTuple):
    piece: Sequence[Gathered]
    broken: Mapping[Call, str]  # calls that are not to be made, and what went wrong when they were
    one_by_one: bool  # so that the last call is the one that is under way


class Setup(NamedTuple):
    sources: Sequence[PackSource]
    lane: str
    concurrency: int
    environment: Mapping[str, str]  # a fork has only the one that the server started with


def main(
    pipe: Connection, heartbeat: MutableSequence[int], setup: Setup, ledger: Connection | None
) -> None:
    """Say None once ready, or else what is wrong. Then answer each task with its rows."""
    # Ctrl-C and a service manager signal the whole group, but the server decides when we stop.
    # Not SIG_IGN, which a scorer's own subprocesses would inherit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    exit_with_parent()
    os.environ.clear()
    os.environ.update(setup.environment)
    with suppress(EOFError, ConnectionError):
        try:
            lanes = plan([parse_pack(*source) for source in setup.sources])
            [lane] = [lane for lane in lanes if lane.key == setup.lane]
        except PackError as error:
            pipe.send(str(error))
            return
        options = Options(concurrency=setup.concurrency, patient=True)
        if ledger:
            client = Client(RemoteLedger(ledger), concurrency=setup.concurrency)
            options = replace(options, ask=client.ask)
            threading.Thread(target=_beat_while_busy, args=(client, heartbeat), daemon=True).start()
        # Scoring makes many short-lived objects, and collecting them often would double its cost.
        gc.freeze()
        gc.set_threshold(200_000)
        pipe.send(None)
        _answer(pipe, heartbeat, lane, options)


def _answer(
    pipe: Connection, heartbeat: MutableSequence[int], lane: Lane, options: Options
) -> NoReturn:
    places = {
        (share.pack.name, stage.name): (share_number, stage_number)
        for share_number, share in enumerate(lane.shares)
        for stage_number, stage in enumerate(share.pack.stages)
    }

    def beat(broken: Mapping[Call, str], share: Share, item: Item, stage: str) -> None:
        place, which = places[share.pack.name, stage], zlib.crc32(item.id.encode())
        if broken and (what := broken.get((*place, which)) or broken.get((*place, EVERY_ITEM))):
            raise Unusable(what)
        heartbeat[SHARE], heartbeat[STAGE], heartbeat[ITEM] = *place, which
        heartbeat[CALLS] += 1

    while True:
        task: Task = pipe.recv()
        own = replace(options, concurrency=1) if task.one_by_one else options
        pipe.send(work.score(lane, task.piece, own, partial(beat, task.broken)))
        del task
        gc.collect(1)  # the traces just scored, whose spans refer to each other


def _beat_while_busy(client: Client, heartbeat: MutableSequence[int]) -> NoReturn:
    """Waiting for a model is no hang: its calls have timeouts of their own."""
    while True:
        time.sleep(0.2)
        heartbeat[CALLS] += client.busy
