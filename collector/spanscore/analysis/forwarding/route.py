"""One feed on its way to one destination, in a thread of its own."""

import random
import threading
import time
from contextlib import closing

from spanscore.analysis.forwarding.destinations import Destination
from spanscore.analysis.forwarding.feeds import Feed
from spanscore.analysis.forwarding.sender import Sender
from spanscore.analysis.forwarding.status import Meters, Status
from spanscore.errors import SpanscoreError
from spanscore.otlp.clients import Failure
from spanscore.store.api import Changes
from spanscore.store.direct import DirectStore
from spanscore.store.following import BOOKMARKS, MISSED, Bookmark
from spanscore.store.rows import CountedRow
from spanscore.store.saved import Shelf

GATHERING_SECONDS = 0.5
FIRST_PAUSE_SECONDS = 0.5

_LONGEST_PAUSE_SECONDS = 10.0
_LONGEST_RETRY_AFTER_SECONDS = 3600.0
_DELETED = "they were deleted first, by retention or on request."


class Route:
    """Nothing is held while it waits: what is deleted from the store meanwhile is never sent."""

    def __init__(
        self, store: DirectStore, destination: Destination, feed: Feed, meters: Meters
    ) -> None:
        self.status = Status(meters, destination.name, feed)
        self._store, self._feed = store, feed
        self._shelf, self._deleted = Shelf(store, BOOKMARKS, Bookmark), Shelf(store, MISSED, int)
        self._key = f"{feed.table.name} {destination.name}"
        self._saved = self._shelf.get(self._key)
        self._place, self._missed = self._saved or Bookmark(feed.table.end(store))
        self._marks: list[CountedRow] = []
        self._save()
        self._sender = Sender(destination, feed, self.status)
        self._closing, self._deadline = threading.Event(), float("inf")
        self._thread = threading.Thread(target=self._run, name="forwarding", daemon=True)
        self._thread.start()

    def finish_by(self, deadline: float) -> None:
        """What has not gone by then goes after the next start."""
        self._deadline = deadline
        self._closing.set()

    def join(self) -> None:
        self._thread.join(max(0.0, self._deadline - time.monotonic()))

    def _run(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        with closing(self._sender):
            while True:
                seen, is_last = self._store.commits, self._closing.is_set()
                try:
                    while self._pass_on_page() and time.monotonic() < self._deadline:
                        pause = FIRST_PAUSE_SECONDS
                except Exception as error:
                    if self._closing.is_set() or self._rest(error, pause):
                        return
                    pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                    continue
                if is_last:
                    return
                pause = FIRST_PAUSE_SECONDS
                self.status.going()
                while not self._closing.wait(GATHERING_SECONDS) and self._store.commits == seen:
                    pass

    def _rest(self, error: Exception, pause: float) -> bool:
        """Say why, and wait. True if the server is stopping."""
        pause *= random.uniform(0.8, 1.2)
        if isinstance(error, Failure):
            self.status.held_up(error.status, self._sender.explain(error))
            if error.retry_after > pause:
                pause = min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
        elif isinstance(error, SpanscoreError):
            self.status.held_up(SpanscoreError, str(error))
        else:
            self.status.held_up(
                Exception, f"spanscore has a fault ({type(error).__name__}).", error
            )
        return self._closing.wait(pause)

    def _pass_on_page(self) -> bool:
        """True if there is more."""
        self._save()  # if that failed before; the feed must see its marks
        self._tell_of_deleted()
        page = self._feed.read(self._place)
        self.status.waiting_since = page.since or self.status.waiting_since or time.time()
        try:
            for part in self._sender.send(page.entries):
                self._feed.gone(part)
                self._place = part[-1].place
                self._marks += (mark for entry in part for mark in entry.marks)
                if self._closing.is_set():  # there may be no time for another request
                    self._save()
            self._place = page.end
        finally:
            self._save()
        if not page.more:
            self.status.waiting_since = None
        return page.more

    def _tell_of_deleted(self) -> None:
        missed = self._deleted.get(self._key) or 0
        if missed > self._missed:
            self.status.lost(missed - self._missed, "deleted", _DELETED)
        self._missed = missed

    def _save(self) -> None:
        if (bookmark := Bookmark(self._place, self._missed)) != self._saved:
            row = self._shelf.row(self._key, bookmark)
            self._store.save(Changes(saved=[row], counted=self._marks))
            self._saved, self._marks = bookmark, []
