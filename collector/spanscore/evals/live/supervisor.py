"""A lane's scoring process, as its driver sees it."""

from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection

from spanscore.evals.live import work, worker
from spanscore.evals.live.lanes import Lane
from spanscore.evals.packs.models import DEFAULT_VARIABLES
from spanscore.evals.sessions import Gathered
from spanscore.evals.supervision.inside import Call, Parcel, Task
from spanscore.evals.supervision.process import Fault, Supervised
from spanscore.evals.supervision.process import Stopped as Stopped
from spanscore.store.api import Changes


class Supervisor:
    def __init__(
        self,
        lane: Lane,
        scorer_timeout: float,
        concurrency: int,
        serve_ledger: Callable[[Connection], None] | None,
    ) -> None:
        self._lane, self._stopping = lane, False
        setup = worker.Setup([share.pack.source for share in lane.shares], lane.key, concurrency)
        self._process = Supervised(
            worker.prepare, setup, scorer_timeout, serve_ledger, lambda: self._stopping
        )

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
            return self._process.insist(attempt, any(stage.scorer.is_async for stage in stages))
        except Fault as fault:
            if len(piece) != 1:
                return None
            return work.give_up(self._lane, piece[0], f"Reading the spans {fault.what}.")

    def start(self) -> None:
        """Have a process ready. Raises SpanscoreError if it cannot load its packs."""
        self._process.start()

    def renew(self, environment: Mapping[str, str]) -> bool:
        """From another thread: have `start` replace a process that has other keys than these."""
        old = self._process.environment
        # The default models stay, since with others its packs would not be the same ones.
        new = {name: value for name, value in environment.items() if name not in DEFAULT_VARIABLES}
        new |= {name: old[name] for name in DEFAULT_VARIABLES if name in old}
        if new != old:
            self._process.environment = new
        return new != old

    def interrupt(self) -> None:
        """From another thread: make `start` and `score` raise Stopped."""
        self._stopping = True

    def close(self) -> None:
        self._process.close()
