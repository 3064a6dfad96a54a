"""Doing one piece of work in a new process, which can be stopped whatever it is doing."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from spanscore.errors import SpanscoreError

T = TypeVar("T")
Tell = Callable[[Any], None]

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3.0  # for a process that is told to stop to record the calls under way


class Interrupted(Exception):
    pass


def in_process(work: Callable[[Tell], T], stop: Callable[[], bool], hear: Tell) -> T:
    """`hear` gets what the work tells on its way. Raises Interrupted once `stop` says so."""
    context = process_context()
    pipe, far_end = context.Pipe(duplex=False)
    process = context.Process(target=_main, args=(far_end, work, dict(os.environ)))
    with far_end:
        process.start()
    try:
        while not stop():
            if pipe.poll(_POLL_SECONDS):
                match pipe.recv():
                    case "result", result:
                        return result  # type: ignore[no-any-return]
                    case "error", error:
                        raise error
                    case _, news:
                        hear(news)
        process.terminate()
        process.join(_GRACE_SECONDS)
        raise Interrupted
    except EOFError:
        raise SpanscoreError("Its process ended unexpectedly. See the server's log.") from None
    finally:
        process.kill()
        process.join()
        pipe.close()


def process_context(*shared: str) -> Any:
    """Where it can, it forks processes from one that has imported the `shared` modules."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    forking = multiprocessing.get_context("forkserver")
    if shared:
        forking.set_forkserver_preload(list(shared))
    return forking


def exit_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _main(pipe: Connection, work: Callable[[Tell], Any], environment: dict[str, str]) -> None:
    os.environ.clear()  # a fork has only the one that the parent started with
    os.environ.update(environment)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent, which then tells us
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exit_with_parent()
    with suppress(KeyboardInterrupt, ConnectionError):
        try:
            pipe.send(("result", work(lambda news: pipe.send(("news", news)))))
        except SpanscoreError as error:
            pipe.send(("error", error))
