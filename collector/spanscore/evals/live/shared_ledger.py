"""The server's one ledger, used from its scoring processes, so that they share a cache and caps."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from spanscore.evals.supervision.calling import THREADS, Caller
from spanscore.llm.calls import Call, Purpose, Reply
from spanscore.trace.privacy import Privacy

if TYPE_CHECKING:
    from spanscore.evals.ledger import StoreLedger


class RemoteLedger:
    """Implements `Ledger` in a scoring process."""

    def __init__(self, pipe: Connection) -> None:
        self._caller = Caller(pipe)

    def privacy(self) -> Privacy:
        rules: Privacy = self._call("privacy")
        return rules

    def lookup(self, key: str, endpoint: str | None) -> Reply | None:
        reply: Reply | None = self._call("lookup", key, endpoint)
        return reply

    def reserve(self, at_most_usd: float | None) -> None:
        self._call("reserve", at_most_usd)

    def settle(self, at_most_usd: float | None, call: Call) -> None:
        self._call("settle", at_most_usd, call)

    def note(self, call: Call) -> None:
        self._call("note", call)

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._caller.call(method, arguments).result()


def serve_ledger(
    ledger: "StoreLedger", pipe: Connection, run_id: str, on_call: Callable[[Call], None]
) -> None:
    """Answer a `RemoteLedger` until its process ends. What it still held then counts as spent."""
    held: list[float | None] = []
    lock, gone = threading.Lock(), threading.Event()

    def release() -> None:
        with lock:
            while held and gone.is_set():
                ledger.settle(at_most_usd := held.pop(), _lost(run_id, at_most_usd))

    def answer(number: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = getattr(ledger, method)(*arguments)
            if method == "reserve":
                held.append(arguments[0])
        except Exception as error:
            result = error
        with lock, suppress(OSError):
            pipe.send((number, result))
        release()

    with pipe, ThreadPoolExecutor(THREADS, "ledger") as pool:
        with suppress(EOFError, OSError):
            while True:
                number, method, arguments = pipe.recv()
                if method == "settle":
                    held.remove(arguments[0])
                    on_call(arguments[1])
                pool.submit(answer, number, method, arguments)
        gone.set()
        release()


def _lost(run_id: str, cost_usd: float | None) -> Call:
    why = "A call was under way when its scoring process ended."
    return Call(
        Purpose(run_id, "", ""), "", "", "", [], {}, None, why, False, cost_usd, time.time_ns(), 0
    )
