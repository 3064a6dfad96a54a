"""Calls from a scoring process to its parent, many at a time."""

import asyncio
import itertools
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

THREADS = 256  # of the parent's, made as they are needed: one call can wait for a later one


class Caller:
    """Sends a number and a message. The answer is that number, and a result or an exception."""

    def __init__(self, line: Connection) -> None:
        self._line, self._sending = line, threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        threading.Thread(target=self._receive, name="caller", daemon=True).start()

    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def call(self, *message: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        answer.set_running_or_notify_cancel()  # so that it cannot be cancelled
        with self._sending:
            self._waiting[number := next(self._numbers)] = answer
            self._line.send((number, *message))
        return answer

    async def answer(self, *message: Any) -> Any:
        return await asyncio.wrap_future(self.call(*message))

    def _receive(self) -> None:
        with suppress(EOFError, OSError):  # the parent has gone, and this process is about to
            while True:
                number, result = self._line.recv()
                answer = self._waiting.pop(number)
                (answer.set_exception if isinstance(result, Exception) else answer.set_result)(
                    result
                )
