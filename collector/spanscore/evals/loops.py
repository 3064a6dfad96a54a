"""Event loops of their own, so that an agent or a scorer that blocks one holds up nothing else."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_STARTING = threading.Lock()


def start_on(name: str, work: Coroutine[Any, Any, T]) -> Future[T]:
    """Cancelling the future cancels the work."""
    with _STARTING:
        return asyncio.run_coroutine_threadsafe(work, _loop(name, os.getpid()))


@cache
def _loop(name: str, process_id: int) -> asyncio.AbstractEventLoop:
    """One for the life of a process, because a user's clients stay bound to their first."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            # asyncio stops the loop for these, and also hands them to whoever awaits the task.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name=f"spanscore-{name}", daemon=True).start()
    return loop
