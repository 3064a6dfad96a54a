"""Keeps a slow dashboard quick to open, and cheap however many people have it open.

One that fills in a moment is filled for every request. For a slower one, a request gets the last
result while the next is worked out.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.25
MAX_AGE_SECONDS = 60
_REST = 4  # times as long as the work took, which leaves most of the machine to taking spans in


class _Result(NamedTuple):
    finished: float
    seconds: float


@dataclass
class _Entry(Generic[T]):
    newest: Future[T]
    last: tuple[T, _Result] | None = None


class Snapshots(Generic[T]):
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entries: dict[Hashable, _Entry[T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            self._forget_old()
            entry = self._entries.get(key)
            if entry is None:
                entry = self._entries[key] = _Entry(Future())
                self._start(entry, make)
            elif entry.newest.done() and self._has_rested(entry):
                entry.newest = Future()
                self._start(entry, make)
            newest, last = entry.newest, entry.last
        if last:
            wait([newest], PATIENCE_SECONDS if last[1].seconds <= PATIENCE_SECONDS else 0)
        return last[0] if last and not newest.done() else newest.result()

    def _has_rested(self, entry: _Entry[T]) -> bool:
        if entry.last is None:
            return True
        finished, seconds = entry.last[1]
        return seconds <= PATIENCE_SECONDS or self._clock() - finished >= min(_REST * seconds, 30)

    def _forget_old(self) -> None:
        for key, entry in list(self._entries.items()):
            if entry.last and self._clock() - entry.last[1].finished > MAX_AGE_SECONDS:
                entry.last = None
            if entry.last is None and entry.newest.done():
                del self._entries[key]

    def _start(self, entry: _Entry[T], make: Callable[[], T]) -> None:
        def work() -> None:
            started = self._clock()
            try:
                value = make()
            except Exception as error:  # for whoever waits to raise
                entry.last = None
                entry.newest.set_exception(error)
            else:
                entry.last = value, _Result(self._clock(), self._clock() - started)
                entry.newest.set_result(value)

        threading.Thread(target=work, name="dashboard", daemon=True).start()
