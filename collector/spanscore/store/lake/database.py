"""One open lake: its cursors, and transactions, which are checked for conflicts as they commit."""

import secrets
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spanscore.errors import SqlError, StoreError
from spanscore.store.cursor import wind_up
from spanscore.store.database import STORAGE_FAULTS
from spanscore.store.lake import files, layout
from spanscore.store.lake.cursor import LakeCursor, digests_of
from spanscore.store.lake.engine import Engine
from spanscore.store.lake.files import File
from spanscore.store.lake.index import Index
from spanscore.store.lake.log import KEPT_SECONDS, Conflict, Log, Version
from spanscore.store.lake.reading import Reader
from spanscore.store.lake.storage import Storage
from spanscore.store.membership import is_among

# A transaction's revision is a microsecond, later than the turn of the version that it reads. Its
# rows' ids count up in nanoseconds from there, and its own turn comes after the last of them. So
# only transactions that overlap could share an id, and they claim their ids as they do their keys.
IDS_PER_REVISION = 1000

_IDLE_ENGINES = 4
_IDS_PER_KEY = 100_000


class LakeDatabase:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.log, self.reader = storage, Log(storage), Reader(storage)
        self.index = Index(self.reader)
        self._idle: deque[Engine] = deque()
        self._in_use: set[LakeCursor] = set()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        wind_up(self._in_use.copy)
        self.reader.close()
        while self._idle:
            self._idle.pop().connection.close()

    @contextmanager
    def cursor(self) -> Iterator[LakeCursor]:
        """On the latest version. What is written to it is dropped, unless it is committed."""
        if self._closed.is_set():
            raise StoreError(f"{self.storage.lake} is closed.")
        version = self.log.latest()
        with self._engine() as engine, engine.connection.cursor() as connection:
            engine.cursor = cursor = LakeCursor(connection, version, self.reader, self.index)
            self._in_use.add(cursor)
            try:
                cursor.execute("USE store")
                yield cursor
            except (duckdb.Error, SqlError, OSError) as error:
                if cursor.failure or isinstance(error, STORAGE_FAULTS):
                    raise cursor.failure or StoreError(f"{self.storage.lake}: {error}") from None
                raise
            finally:
                self._in_use.discard(cursor)

    def commit(self, cursor: LakeCursor, revision: int) -> None:
        """Raises Conflict if a transaction since the cursor's version wrote any of its keys."""
        if not (cursor.added or cursor.removed):
            return
        first, last = revision * IDS_PER_REVISION, cursor.next_row_id
        blocks = range(first // _IDS_PER_KEY, last // _IDS_PER_KEY + 1)
        cursor.claim(f"\0{block}" for block in blocks)
        cursor.claim([signature := secrets.token_hex()])
        digests, base = cursor.digests(), cursor.version
        written = self.write(cursor.added)
        touched: dict[int, list[File]] = {}  # by the turn that it follows

        def prepare(version: Version) -> list[File] | None:
            if version.turn not in touched:
                since = self._touched_since(base, version, revision)
                if digests_of([signature])[0] in since:
                    return None
                if is_among(since, digests).any():
                    raise Conflict
                turn = max(version.turn, last // IDS_PER_REVISION) + 1
                keys = pa.table({"turn": np.full(len(digests), turn), "digest": digests})
                touched[version.turn] = self.write({layout.TOUCHED: [keys]})
            return written + touched[version.turn]

        self.log.commit(prepare, cursor.removed)

    def write(self, parts: Mapping[str, Sequence[pa.Table]]) -> list[File]:
        def write_part(part: str) -> list[File]:
            rows = pa.concat_tables(parts[part])
            written = files.write(self.storage, part, files.today_for(part), [rows])
            if len(written) == 1 and part not in layout.INBOXES.values():
                self.reader.remember(written[0], rows)
            return written

        return [file for written in self.reader.pool.map(write_part, parts) for file in written]

    def _touched_since(self, base: Version, now: Version, revision: int) -> NDArray[np.int64]:
        if now.turn - revision > KEPT_SECONDS * 10**6:  # they may be gone
            raise Conflict
        later = now.files(layout.TOUCHED) if now.turn > base.turn else []
        return self.reader.numbers(later, "digest", pc.field("turn") > base.turn)

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        try:
            engine = self._idle.pop()
        except IndexError:
            engine = Engine()
        try:
            yield engine
        finally:
            engine.cursor = None
            if len(self._idle) < _IDLE_ENGINES and not self._closed.is_set():
                self._idle.append(engine)
            else:
                engine.connection.close()
