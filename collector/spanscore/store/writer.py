"""Commits concurrent requests together, since a commit costs much the same whatever its size."""

import threading
from concurrent.futures import Future
from queue import SimpleQueue

from spanscore.errors import StoreError
from spanscore.store.api import OutOfReach
from spanscore.store.direct import DirectStore
from spanscore.trace.records import Batch

MAX_RECORDS_PER_COMMIT = 10_000

_Request = tuple[Batch, Future[None]]


class Writer:
    def __init__(self, store: DirectStore) -> None:
        self._store = store
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._closing = threading.Lock()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
        self._thread.start()

    def commit(self, batch: Batch) -> Future[None]:
        """Does not block. The future is done once the batch is durable."""
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # a sender that hangs up cannot cancel a commit
        with self._closing:
            if self._closed:
                future.set_exception(StoreError("The collector is shutting down."))
            else:
                self._requests.put((batch, future))
        return future

    def close(self) -> None:
        """Commit all that is waiting, and take no more."""
        with self._closing:
            self._closed = True
            self._requests.put(None)
        self._thread.join()

    def _work(self) -> None:
        group: list[_Request] = []
        records = 0
        while request := self._requests.get():
            group.append(request)
            records += len(request[0])
            if self._requests.empty() or records >= MAX_RECORDS_PER_COMMIT:
                self._write(group)
                group, records = [], 0
            del request
        if group:
            self._write(group)

    def _write(self, group: list[_Request]) -> None:
        try:
            self._store.accept(Batch.joined(batch for batch, _ in group))
        except Exception as error:
            if len(group) == 1 or isinstance(error, OutOfReach):
                for _, future in group:
                    future.set_exception(error)
            else:  # one request may be the cause, and must not take its neighbours with it
                for request in group:
                    self._write([request])
        else:
            for _, future in group:
                future.set_result(None)
