"""What every supervised process does, whatever it scores."""

import atexit
import faulthandler
import gc
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import zlib
from collections.abc import Callable, Mapping, MutableSequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from spanscore.errors import SpanscoreError
from spanscore.evals.item import Item
from spanscore.evals.result import Unusable

# The slots of the heartbeat: a count of scorer calls, and which call was the last.
CALLS, STAGE, WHOLE, ITEM = range(4)
EVERY_ITEM = -1

T = TypeVar("T")
Heartbeat = MutableSequence[int]
Call = tuple[int, int, int]  # a stage's number, and hashes of a trace or row and of its item

_ORPHAN_SECONDS = 10.0
_NICENESS = 5  # any more, and a busy machine could starve a sound scorer into its timeout
_TASKS_PER_FULL_COLLECTION = 500


class Parcel(Generic[T]):
    """Pickled at once, while the process is still busy. It arrives there as its contents."""

    def __init__(self, contents: T) -> None:
        self.contents, self._pickled = contents, pickle.dumps(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)


class Task(NamedTuple):
    work: Any
    broken: Mapping[Call, str]  # calls that are not to be made, and what went wrong when they were
    one_by_one: bool  # so that the last call is the one that is under way


class Partial(NamedTuple):
    """Work that is done, sent ahead so that a fault does not lose it."""

    done: Any


class Inside(NamedTuple):
    pipe: Connection
    heartbeat: Heartbeat
    line: Connection | None  # to what the parent does on its behalf

    def announce(self, broken: Mapping[Call, str], stage: int, item: Item) -> None:
        """Before each call of a scorer. Raises Unusable in place of one that is broken."""
        whole = which = zlib.crc32(item.id.encode(errors="surrogatepass"), item.repeat)
        if item.span and item.trace:
            whole = zlib.crc32(item.trace.trace_id.encode(), item.repeat)
        if broken and (
            what := broken.get((stage, whole, which)) or broken.get((stage, whole, EVERY_ITEM))
        ):
            raise Unusable(what)
        heartbeat = self.heartbeat
        heartbeat[STAGE], heartbeat[WHOLE], heartbeat[ITEM] = stage, whole, which
        heartbeat[CALLS] += 1

    def beat_while(self, busy: Callable[[], bool]) -> None:
        """Waiting for a model is no hang: its calls have timeouts of their own."""

        def beat() -> NoReturn:
            while True:
                time.sleep(0.1)
                self.heartbeat[CALLS] += busy()

        threading.Thread(target=beat, daemon=True).start()


# Given its setup, it loads its packs, and returns what answers a task.
Prepare = Callable[[Inside, Any], Callable[[Task], Any]]


def main(
    inside: Inside, prepare: Prepare, setup: Any, environment: Mapping[str, str], timeout: float
) -> None:
    """Say None once ready, or else what is wrong. Then answer each task."""
    # Ctrl-C and a service manager signal the whole group, but the parent decides when we stop.
    # Not SIG_IGN, which a scorer's own subprocesses would inherit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_exit_with_parent, args=[timeout], daemon=True).start()
    os.environ.clear()  # a fork has only the one that the parent started with
    os.environ.update(environment)
    os.dup2(2, 1)  # what a scorer prints is no result
    sys.stdout = sys.stderr  # which loses no line when the process is killed
    pipe = inside.pipe
    with suppress(EOFError, ConnectionError):
        try:
            answer = prepare(inside, setup)
            pipe.send(None)
            for done in itertools.count(1):
                pipe.send(answer(pipe.recv()))
                # The traces just scored, whose spans refer to each other. Seldom all that is older.
                gc.collect(1 if done % _TASKS_PER_FULL_COLLECTION else 2)
        except SpanscoreError as error:
            pipe.send(error)
    atexit._run_exitfuncs()  # a scorer's own, which a fork would leave out


def give_way() -> None:
    """Leave most of the CPU to ingest and the built-in scorers, when they want it."""
    if sys.platform != "win32":
        os.nice(_NICENESS)


def _exit_with_parent(timeout: float) -> NoReturn:
    """A scorer that spins in C starves this thread. The watchdog that it winds up is not Python."""
    parent, nowhere = multiprocessing.parent_process(), os.open(os.devnull, os.O_WRONLY)
    while parent and parent.is_alive():
        faulthandler.dump_traceback_later(timeout + _ORPHAN_SECONDS, exit=True, file=nowhere)
        parent.join(1)
    os._exit(1)
