"""What a coordinator does over and over, each in a thread of its own."""

import logging
import threading
from collections.abc import Callable

from spanscore.errors import SpanscoreError
from spanscore.store.lake.log import Conflict

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class Chores:
    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, what: str, chore: Callable[[], object]) -> None:
        """A chore that returns something true has more to do, and gets no rest."""
        thread = threading.Thread(target=self._run, args=(seconds, what, chore), daemon=True)
        self._threads.append(thread)
        thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()

    def _run(self, seconds: float, what: str, chore: Callable[[], object]) -> None:
        rest, is_held_up = seconds, False
        while not self._stopped.wait(rest):
            try:
                rest, is_held_up = 0 if chore() else seconds, False
            except Conflict:
                rest = min(seconds, _RETRY_SECONDS)
            except Exception as error:
                if not is_held_up:
                    unforeseen = not isinstance(error, SpanscoreError)
                    log.error("%s is held up: %s", what, error, exc_info=unforeseen)
                rest, is_held_up = max(seconds, _RETRY_SECONDS), True
