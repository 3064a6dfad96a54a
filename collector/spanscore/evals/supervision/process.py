"""Keeps a scoring process alive, and finds the calls that hang it, crash it or fill its memory."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import psutil

from spanscore.errors import SpanscoreError
from spanscore.evals.processes import process_context
from spanscore.evals.sizes import in_bytes
from spanscore.evals.supervision import inside
from spanscore.evals.supervision.inside import CALLS, EVERY_ITEM, Call, Inside, Partial, Task

T = TypeVar("T")

DEFAULT_MEMORY = "2GB"

_POLL_SECONDS = 0.1
_START_SECONDS = 120.0
_LINE_SECONDS = 2.0
_MOST_BROKEN_CALLS = 3


class Stopped(Exception):
    """Nobody waits for the scores any more."""


class Fault(Exception):
    def __init__(self, what: str, call: Call | None, *, hung: bool = False) -> None:
        self.what, self.call, self.hung = what, call, hung


class Supervised:
    """One process at a time, for one thread at a time. Once `stopping()`, it raises Stopped.

    `serve_line` is given a thread, and the other end of the process's `Inside.line`. The first
    one's `preload` names modules that are imported once, for all processes to come.
    """

    def __init__(
        self,
        prepare: inside.Prepare,
        setup: Any,
        timeout: float,
        serve_line: Callable[[Connection], None] | None,
        stopping: Callable[[], bool],
        preload: Sequence[str] = (),
    ) -> None:
        self.environment: Mapping[str, str] = dict(os.environ)  # another makes `start` start anew
        self.stopping = stopping
        self._started_with: Mapping[str, str] = self.environment
        self._prepare, self._setup, self._timeout = prepare, setup, timeout
        self._serve_line = serve_line
        self._line_thread: threading.Thread | None = None
        self._memory = os.environ.get("SPANSCORE_SCORER_MEMORY") or DEFAULT_MEMORY
        self._most_bytes, self._weigh_at = in_bytes(self._memory), 0.0
        self._context = process_context(prepare.__module__, *preload)
        self._heartbeat = self._context.RawArray("q", 4)
        self._child: tuple[BaseProcess, Connection] | None = None

    def start(self) -> None:
        """Have a process ready. Raises SpanscoreError if it cannot load its packs."""
        if self.stopping():
            raise Stopped
        if self._child and self._child[0].is_alive() and self._started_with is self.environment:
            return
        self.close()
        self._started_with = self.environment
        pipe, far_end = self._context.Pipe()
        with far_end, self._line() as line:
            told = self._prepare, self._setup, self._started_with, self._timeout
            own = Inside(far_end, self._heartbeat, line)
            process = self._context.Process(target=inside.main, args=(own, *told))
            process.start()
        self._child = process, pipe
        try:
            self._receive(_START_SECONDS)
        except Fault as fault:
            raise SpanscoreError(
                f"A scoring process {fault.what} while it loaded its packs."
            ) from None

    def attempt(self, task: Task, hear: Callable[[Any], None] = lambda done: None) -> Any:
        """The process's answer. `hear` is given what it sends ahead. Raises Fault."""
        self.start()
        assert self._child
        self._heartbeat[CALLS] = 0
        try:
            self._child[1].send(task)
        except ConnectionError:
            raise self._crash() from None
        while isinstance(answer := self._receive(self._timeout), Partial):
            hear(answer.done)
        return answer

    def close(self, grace: float = 0) -> None:
        """Within `grace` seconds, a process that is idle ends by itself."""
        if not self._child:
            return
        process, pipe = self._child
        self._child = None
        pipe.close()
        process.join(grace)
        if process.is_alive():
            for descendant in _descendants(process):
                with suppress(psutil.Error):
                    descendant.kill()
            process.kill()
        process.join()
        if self._line_thread:  # which records the calls that were under way
            self._line_thread.join(_LINE_SECONDS)

    def _line(self) -> AbstractContextManager[Connection | None]:
        if not self._serve_line:
            return nullcontext()
        pipe, far_end = multiprocessing.Pipe()
        self._line_thread = threading.Thread(target=self._serve_line, args=[pipe], daemon=True)
        self._line_thread.start()
        return far_end

    def _receive(self, patience: float) -> Any:
        """The next message, for as long as the heartbeat shows a new call within `patience`."""
        assert self._child
        process, pipe = self._child
        calls, deadline = 0, time.monotonic() + patience
        while not pipe.poll(_POLL_SECONDS):
            self._watch(process)
            if self._heartbeat[CALLS] != calls:
                calls, deadline = self._heartbeat[CALLS], time.monotonic() + patience
            elif not process.is_alive():
                raise self._crash()
            elif time.monotonic() > deadline:
                raise self._fault(f"was stopped after {patience:g} s", hung=True)
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            raise self._crash() from None
        if isinstance(message, SpanscoreError):
            self.close()
            raise message
        if time.monotonic() > self._weigh_at:  # quick calls can leak too
            self._weigh(process)
        return message

    def _watch(self, process: BaseProcess) -> None:
        if self.stopping():
            self.close()
            raise Stopped
        self._weigh(process)

    def _weigh(self, process: BaseProcess) -> None:
        self._weigh_at = time.monotonic() + _POLL_SECONDS
        with suppress(psutil.Error):
            if psutil.Process(process.pid).memory_info().rss > self._most_bytes:
                raise self._fault(f"passed {self._memory} of memory (SPANSCORE_SCORER_MEMORY)")

    def _crash(self) -> Fault:
        assert self._child
        process = self._child[0]
        self.close()
        code = process.exitcode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._fault(f"ended its process ({cause})")

    def _fault(self, what: str, *, hung: bool = False) -> Fault:
        self.close()
        calls, stage, whole, item = self._heartbeat
        return Fault(what, (stage, whole, item) if calls else None, hung=hung)


def insist(attempt: Callable[[Mapping[Call, str], bool], T], overlapping: bool) -> T:
    """Try again, without each call that breaks the process. Raises a Fault of no call's."""
    broken: dict[Call, str] = {}
    again = False
    while True:
        try:
            return attempt(broken, again)
        except Fault as fault:
            # A process can be killed through no fault of the call.
            if not again and (overlapping or not fault.hung):
                again = True
            elif fault.call is None or fault.call in broken:
                raise
            else:
                broken[fault.call] = fault.what
                stage, whole, _ = fault.call
                if sum(call[:2] == (stage, whole) for call in broken) >= _MOST_BROKEN_CALLS:
                    often = f"{fault.what} on several spans, and was not called on the rest"
                    broken[stage, whole, EVERY_ITEM] = often


def _descendants(process: BaseProcess) -> list[psutil.Process]:
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.Error:
        return []
