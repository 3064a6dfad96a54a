"""Async scorers under a synchronous pipeline: a thread an item, over one background event loop."""

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from spanscore.evals.loops import start_on

CONCURRENCY = 8

In = TypeVar("In")
Out = TypeVar("Out")

_WAKE_SECONDS = 0.2


class Interrupted(KeyboardInterrupt):
    """Ends an item's thread when nobody waits for its result any more."""


class Waiter:
    """Waits for the awaitables of one batch of items, and cancels them if it is interrupted."""

    def __init__(self) -> None:
        self._pending: set[Future[Any]] = set()
        self._interrupted = False

    def wait(self, awaitable: Awaitable[Out]) -> Out:
        if self._interrupted:
            getattr(awaitable, "close", bool)()  # or Python warns that it was never awaited
            raise Interrupted
        future = start_on("scorers", _awaited(awaitable))
        self._pending.add(future)
        try:
            if self._interrupted:
                raise Interrupted
            return result_of(future)
        except CancelledError:
            if self._interrupted:
                raise Interrupted from None
            raise
        finally:
            future.cancel()
            self._pending.discard(future)

    def map(self, work: Callable[[In], Out], items: Sequence[In], at_once: int) -> list[Out]:
        with ThreadPoolExecutor(at_once, "spanscore-item") as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                return list(map(result_of, futures))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self.interrupt()
                raise

    def is_interrupted(self) -> bool:
        return self._interrupted

    def interrupt(self) -> None:
        self._interrupted = True
        for future in self._pending.copy():
            future.cancel()


def result_of(future: Future[Out]) -> Out:
    """One long wait would sleep through a Ctrl-C that came just before, or to another thread."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_WAKE_SECONDS)
    return future.result()


async def _awaited(awaitable: Awaitable[Out]) -> Out:
    return await awaitable
