"""The coordinator's seat: a small file, which whoever has it writes again every few seconds.

It keeps cost caps and alerts in one place. The tables stay right without it, by their commits.
"""

import secrets
import time
from contextlib import suppress
from typing import NamedTuple

import orjson

from spanscore.errors import SpanscoreError
from spanscore.store.direct import Coordinator
from spanscore.store.lake.storage import Storage

BEAT_SECONDS = 2.0

_PATH = "_coordinator.json"
_LEASE_SECONDS = 8.0


class Unseated(SpanscoreError):
    """Another server has the seat."""


class _Note(NamedTuple):
    holder: str
    written_at: float
    coordinator: Coordinator

    def is_fresh(self) -> bool:
        return abs(time.time() - self.written_at) < _LEASE_SECONDS


class Seat:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._me = storage, secrets.token_hex(8)

    def occupant(self) -> Coordinator | None:
        note = self._read()
        return note.coordinator if note and note.is_fresh() else None

    def take(self, me: Coordinator) -> None:
        """One that was killed is waited out. One that is alive shows it by writing again."""
        first = note = self._read()
        while note and note.is_fresh() and note == first:
            time.sleep(0.2)
            note = self._read()
        self._write(me, None if note == first else note)

    def keep(self, me: Coordinator) -> None:
        self._write(me, self._read())

    def leave(self) -> None:
        if (note := self._read()) and note.holder == self._me:
            self._storage.delete(_PATH)

    def _write(self, me: Coordinator, standing: _Note | None) -> None:
        if standing and standing.holder != self._me:
            raise Unseated(
                f"The lake {self._storage.lake} has a coordinator already, at "
                f"{standing.coordinator.url}. Stop that one, or leave out --coordinator."
            )
        self._storage.write(_PATH, orjson.dumps([self._me, time.time(), *me]))

    def _read(self) -> _Note | None:
        # On S3 a read takes two requests, and the file may grow between them.
        for _ in range(3):
            if not (content := self._storage.read_if_there(_PATH)):
                break
            with suppress(ValueError):
                holder, written_at, *coordinator = orjson.loads(content)
                return _Note(holder, written_at, Coordinator(*coordinator))
        return None
