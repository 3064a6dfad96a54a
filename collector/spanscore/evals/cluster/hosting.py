"""On a Dask worker: a supervised process for each order and thread, kept between tasks.

So no scorer runs in the worker itself, where it could hang it or meet another pack's modules.
"""

import multiprocessing
import os
import pickle
import threading
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Reschedule, Worker, get_client, get_worker
from distributed.core import Status

from spanscore.errors import SpanscoreError
from spanscore.evals.cluster import asking, shipping
from spanscore.evals.cluster.order import Order
from spanscore.evals.supervision.inside import Task
from spanscore.evals.supervision.process import Fault, Stopped, Supervised

_LOOK_SECONDS = 0.5
_GRACE_SECONDS = 2.0
_LEAVING = (Status.closing, Status.closed, Status.failed)
# So that a process starts at once, also after each call that crashes one.
_PRELOADED = (f"{__package__}.partition", "spanscore.evals.live.worker", "spanscore_scorers")
# With a heap for each thread, a process that reads a lake keeps hundreds of megabytes more.
_ONE_HEAP = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}

_idle: list["_Host"] = []
_lock = threading.Lock()


def attempt(order: bytes, task: bytes) -> bytes:
    """The process's answer, or a Fault or a SpanscoreError: pickled."""
    worker = get_worker()
    own = worker.state.tasks.get(worker.get_current_task())
    try:
        host = _take(worker, pickle.loads(order))
    except OSError as error:  # which the sender would take for a lost connection, and try again
        problem = f"The Dask worker at {worker.address} cannot score: {error}"
        return pickle.dumps(SpanscoreError(problem))
    host.process.stopping = lambda: not own or own.state == "cancelled" or worker.status in _LEAVING
    try:
        return host.answer(task)
    except (Fault, SpanscoreError) as error:
        if host.process.stopping():  # a worker that is told to stop takes its processes along
            raise Reschedule from None
        return pickle.dumps(error)
    except Stopped:
        raise Reschedule from None
    finally:
        with _lock:
            host.ends_at = time.monotonic() + host.order.idle_seconds
            _idle.append(host)


def _take(worker: Worker, order: Order) -> "_Host":
    with _lock:
        if host := next((one for one in reversed(_idle) if one.order.name == order.name), None):
            _idle.remove(host)
    return host or _Host(worker, order)


class _Host:
    def __init__(self, worker: Worker, order: Order) -> None:
        self.order, self.ends_at, self._worker = order, 0.0, worker
        self._modules = TemporaryDirectory(prefix="spanscore-", dir=worker.local_directory)
        folders = [Path(self._modules.name, str(n)) for n in range(len(order.folders))]
        for folder, modules in zip(folders, order.folders, strict=True):
            for name, source in modules.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(source)
        # A nanny's worker is a daemon, which may have no children. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        for name, value in _ONE_HEAP.items():
            os.environ.setdefault(name, value)
        relay = partial(asking.relay, get_client(), order.asks) if order.asks else None
        setup = order.shipment, list(map(str, folders))
        self.process = Supervised(
            shipping.prepare, setup, order.timeout, relay, lambda: False, _PRELOADED
        )
        threading.Thread(target=self._end_when_unused, name="host", daemon=True).start()

    def answer(self, task: bytes) -> bytes:
        try:
            self.process.start()
        except (SpanscoreError, OSError) as error:
            address = self._worker.address
            raise SpanscoreError(f"The Dask worker at {address} cannot score. {error}") from None
        answer: bytes = self.process.attempt(Task(task, {}, False))
        return answer

    def _end_when_unused(self) -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            is_leaving = self._worker.status in _LEAVING
            with _lock:
                if self in _idle and (is_leaving or time.monotonic() > self.ends_at):
                    _idle.remove(self)
                    break
        self.process.close(_GRACE_SECONDS)
        self._modules.cleanup()
