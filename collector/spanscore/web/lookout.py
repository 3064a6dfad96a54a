"""What a server has to know of its store without asking it for every request.

A lake's other servers can change any of it, so there it is looked up again and again.
"""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from spanscore.analysis.forwarding.own_scores import sender_id, without_own_scores
from spanscore.errors import SpanscoreError
from spanscore.store.api import Changes
from spanscore.store.direct import Coordinator, DirectStore
from spanscore.store.privacy import in_force
from spanscore.store.screening import screened
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch

log = logging.getLogger(__name__)

_SECONDS_APART = 2.0


class Lookout:
    def __init__(self, store: DirectStore, asked: Privacy) -> None:
        """The store keeps the `asked` rules from now on."""
        self._store, self._asked = store, asked
        self.privacy = in_force(store, asked)
        self.coordinator: Coordinator | None = None
        self.outage: str | None = None  # why the lake could not be read, if it could not
        self._sender_id, self._is_replaced = "", False
        self._closed = threading.Event()

    def admissible(self, batch: Batch) -> Batch:
        """What may be kept of records that arrive."""
        return self.privacy.applied_to(without_own_scores(batch, self._sender_id))

    def screened(self, changes: Changes) -> Changes:
        return screened(self.privacy, changes)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A coordinator that loses its seat stops."""
        self._look()
        thread = threading.Thread(
            target=self._watch, args=[self._store.is_coordinator], name="lookout", daemon=True
        )
        if self._store.lake():
            thread.start()
        try:
            yield
        finally:
            self._closed.set()
            if thread.is_alive():
                thread.join(_SECONDS_APART)  # a look at a lake that hangs takes far longer
        if self._is_replaced:
            raise SpanscoreError(
                "This server was out of touch, and another became the lake's coordinator. "
                "Start it again without --coordinator."
            )

    def _look(self) -> None:
        # Its own rules hold for this server even if another has reset the store's.
        self.privacy = in_force(self._store) + self._asked
        self._sender_id = sender_id(self._store)
        self.coordinator = self._store.coordinator()

    def _watch(self, was_coordinator: bool) -> None:
        while not self._closed.wait(_SECONDS_APART):
            try:
                self._look()
            except Exception as error:
                if not (self.outage or self._closed.is_set()):
                    log.error("%s", error, exc_info=not isinstance(error, SpanscoreError))
                self.outage = str(error) or type(error).__name__
                continue
            if self.outage:
                log.warning("The lake can be reached again.")
            self.outage = None
            if was_coordinator and not (self._store.is_coordinator or self._closed.is_set()):
                self._is_replaced = True  # two would each alert, forward and spend
                os.kill(os.getpid(), signal.SIGTERM)
                return
