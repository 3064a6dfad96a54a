"""Where a lane is scored, as its driver sees it: in a process of its own, or on a cluster."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from spanscore.evals.cluster.remote import Remote
from spanscore.evals.live import work, worker
from spanscore.evals.live.lanes import Lane
from spanscore.evals.packs.models import DEFAULT_VARIABLES
from spanscore.evals.sessions import Gathered
from spanscore.evals.supervision.inside import Call, Parcel, Task
from spanscore.evals.supervision.process import Fault, Supervised, insist
from spanscore.evals.supervision.process import Stopped as Stopped
from spanscore.store.api import Changes

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster

_IDLE_SECONDS = 300.0  # after which a cluster's worker ends the lane's process


class Supervisor(ABC):
    turn: AbstractContextManager[object]  # to be held around `start`, `score` and `close`
    _process: Supervised | Remote

    def __init__(self, lane: Lane) -> None:
        self._lane, self._stopping = lane, False

    @property
    @abstractmethod
    def width(self) -> int:
        """How many pieces can be scored at once."""

    @abstractmethod
    def start(self) -> None:
        """Get ready for a piece. Raises SpanscoreError if the packs cannot be loaded."""

    @abstractmethod
    def renew(self, environment: Mapping[str, str]) -> bool:
        """From another thread: have `start` replace a process that has other keys than these."""

    def score(self, parcel: Parcel[list[Gathered]]) -> Changes | None:
        """The lane's rows. None if one of several traces broke the process: try them singly."""
        piece = parcel.contents

        def attempt(broken: Mapping[Call, str], one_by_one: bool) -> Changes:
            changes: Changes = self._process.attempt(Task(parcel, broken, one_by_one))
            return changes

        try:
            if len(piece) != 1:
                return attempt({}, False)
            stages = (stage for share in self._lane.shares for stage in share.pack.stages)
            return insist(attempt, any(stage.scorer.is_async for stage in stages))
        except Fault as fault:
            if len(piece) != 1:
                return None
            return work.give_up(self._lane, piece[0], f"Reading the spans {fault.what}.")

    def interrupt(self) -> None:
        """From another thread: make `start` and `score` raise Stopped."""
        self._stopping = True

    def close(self) -> None:
        self._process.close()


class InProcess(Supervisor):
    _process: Supervised

    def __init__(
        self,
        lane: Lane,
        scorer_timeout: float,
        concurrency: int,
        serve_ledger: Callable[[Connection], None] | None,
    ) -> None:
        super().__init__(lane)
        self.turn = threading.Lock()
        setup = worker.Setup([share.pack.source for share in lane.shares], lane.key, concurrency)
        self._process = Supervised(
            worker.prepare, setup, scorer_timeout, serve_ledger, lambda: self._stopping
        )

    @property
    def width(self) -> int:
        return 1

    def start(self) -> None:
        self._process.start()

    def renew(self, environment: Mapping[str, str]) -> bool:
        old = self._process.environment
        # The default models stay, since with others its packs would not be the same ones.
        new = {name: value for name, value in environment.items() if name not in DEFAULT_VARIABLES}
        new |= {name: old[name] for name in DEFAULT_VARIABLES if name in old}
        if new != old:
            self._process.environment = new
        return new != old


class OnCluster(Supervisor):
    """For a lane that calls no model. Workers start its processes, which are given no keys."""

    def __init__(
        self, lane: Lane, scorer_timeout: float, concurrency: int, cluster: "Cluster"
    ) -> None:
        super().__init__(lane)
        self.turn, self._cluster = nullcontext(), cluster
        self._process = Remote(
            cluster,
            [share.pack for share in lane.shares],
            partial(worker.ready, lane.key, concurrency),
            lambda: self._stopping,
            timeout=scorer_timeout,
            idle_seconds=_IDLE_SECONDS,
        )

    @property
    def width(self) -> int:
        return max(1, self._cluster.threads)

    def start(self) -> None:
        pass

    def renew(self, environment: Mapping[str, str]) -> bool:
        return False
