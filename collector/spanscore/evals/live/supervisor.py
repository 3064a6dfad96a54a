"""Keeps a lane's scoring process alive, and turns its hangs and crashes into errors."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals.live import work, worker
from spanscore.evals.live.lanes import Lane
from spanscore.evals.packs.models import DEFAULT_VARIABLES
from spanscore.evals.sessions import Gathered
from spanscore.store.api import Changes

_POLL_SECONDS = 0.1
_START_SECONDS = 120.0
_LEDGER_SECONDS = 2.0
_MOST_BROKEN_CALLS = 3


class Stopped(Exception):
    """The server is shutting down. What was being scored stays in the queue."""


class _Fault(Exception):
    def __init__(self, what: str, call: worker.Call | None, *, hung: bool) -> None:
        self.what, self.call, self.hung = what, call, hung


def _context() -> Any:
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([worker.__name__])  # workers then share that memory
    return context


class Supervisor:
    def __init__(
        self,
        lane: Lane,
        scorer_timeout: float,
        concurrency: int,
        serve_ledger: Callable[[Connection], None] | None,
    ) -> None:
        sources = [share.pack.source for share in lane.shares]
        self._setup = worker.Setup(sources, lane.key, concurrency, dict(os.environ))
        self._started_with = self._setup
        self._serve_ledger = serve_ledger
        self._ledger_thread: threading.Thread | None = None
        self._lane, self._timeout = lane, scorer_timeout
        self._context = _context()
        self._heartbeat = self._context.RawArray("q", 4)
        self._child: tuple[BaseProcess, Connection] | None = None
        self._stopping = False

    def score(self, piece: Sequence[Gathered]) -> Changes | None:
        """The lane's rows. None if one of several traces broke the process: try them singly."""
        if len(piece) == 1:
            return self._score_one(piece[0])
        try:
            return self._attempt(worker.Task(piece, {}, one_by_one=False))
        except _Fault:
            return None

    def start(self) -> None:
        """Have a process ready. Raises SpanscoreError if it cannot load its packs."""
        if self._stopping:
            raise Stopped
        if self._child and self._child[0].is_alive() and self._started_with is self._setup:
            return
        self.close()
        self._started_with = self._setup
        pipe, far_end = self._context.Pipe()
        with far_end, self._line_to_ledger() as ledger:
            arguments = far_end, self._heartbeat, self._started_with, ledger
            process = self._context.Process(target=worker.main, args=arguments)
            process.start()
        self._child = process, pipe
        try:
            problem = self._receive(_START_SECONDS)
        except _Fault as fault:
            problem = f"A scoring process {fault.what} while it loaded its packs."
        if problem:
            self.close()
            raise SpanscoreError(problem)

    def renew(self, environment: Mapping[str, str]) -> bool:
        """From another thread: have `start` replace a process that has other keys than these."""
        old = self._setup.environment
        # The default models stay, since with others its packs would not be the same ones.
        new = {name: value for name, value in environment.items() if name not in DEFAULT_VARIABLES}
        new |= {name: old[name] for name in DEFAULT_VARIABLES if name in old}
        if new != old:
            self._setup = self._setup._replace(environment=new)
        return new != old

    def interrupt(self) -> None:
        """From another thread: make `start` and `score` raise Stopped."""
        self._stopping = True

    def close(self) -> None:
        if self._child:
            process, pipe = self._child
            self._child = None
            pipe.close()
            process.kill()
            process.join()
            if self._ledger_thread:  # which records the calls that were under way
                self._ledger_thread.join(_LEDGER_SECONDS)

    def _line_to_ledger(self) -> AbstractContextManager[Connection | None]:
        if not self._serve_ledger:
            return nullcontext()
        pipe, far_end = multiprocessing.Pipe()
        self._ledger_thread = threading.Thread(target=self._serve_ledger, args=[pipe], daemon=True)
        self._ledger_thread.start()
        return far_end

    def _score_one(self, one: Gathered) -> Changes:
        broken: dict[worker.Call, str] = {}
        overlapping = any(s.scorer.is_async for sh in self._lane.shares for s in sh.pack.stages)
        again = False
        while True:
            try:
                return self._attempt(worker.Task([one], broken, one_by_one=again))
            except _Fault as fault:
                # A process can be killed through no fault of the trace.
                if not again and (overlapping or not fault.hung):
                    again = True
                elif fault.call is None or fault.call in broken:
                    return work.give_up(self._lane, one, f"Reading the spans {fault.what}.")
                else:
                    broken[fault.call] = fault.what
                    share, stage, _ = fault.call
                    if sum(call[:2] == (share, stage) for call in broken) >= _MOST_BROKEN_CALLS:
                        often = f"{fault.what} on several spans, and was not called on the rest"
                        broken[share, stage, worker.EVERY_ITEM] = often

    def _attempt(self, task: worker.Task) -> Changes:
        self.start()
        assert self._child
        self._heartbeat[worker.CALLS] = 0
        try:
            self._child[1].send(task)
        except ConnectionError:
            raise self._fault(hung=False) from None
        changes: Changes = self._receive(self._timeout)
        return changes

    def _receive(self, patience: float) -> Any:
        """The next message, for as long as the heartbeat shows a new call within `patience`."""
        assert self._child
        process, pipe = self._child
        calls, deadline = 0, time.monotonic() + patience
        while not pipe.poll(_POLL_SECONDS):
            if self._stopping:
                raise Stopped
            if self._heartbeat[worker.CALLS] != calls:
                calls, deadline = self._heartbeat[worker.CALLS], time.monotonic() + patience
            elif time.monotonic() > deadline or not process.is_alive():
                raise self._fault(hung=process.is_alive())
        try:
            return pipe.recv()
        except (EOFError, ConnectionError):
            raise self._fault(hung=False) from None

    def _fault(self, *, hung: bool) -> _Fault:
        assert self._child
        process = self._child[0]
        self.close()
        what = (
            f"was stopped after {self._timeout:g} s"
            if hung
            else f"ended its process (exit code {process.exitcode})"
        )
        calls, share, stage, item = self._heartbeat
        return _Fault(what, (share, stage, item) if calls else None, hung=hung)
