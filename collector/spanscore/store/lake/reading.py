"""Reading the rows that a filter may want. Files never change, so what is read is cached."""

import re
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from cachetools import LRUCache
from numpy.typing import NDArray

from spanscore.store.lake import layout
from spanscore.store.lake.files import GROUP_BYTES, File, gathered
from spanscore.store.lake.log import Version
from spanscore.store.lake.storage import Storage
from spanscore.store.membership import is_among

T = TypeVar("T")

# Parts and columns that are large and mostly read once. They must not push out the rest.
_BULK = frozenset({*layout.INBOXES, *layout.INBOXES.values(), *layout.LONG, "reason"})
_BULK_BYTES, _REST_BYTES = 64 << 20, 128 << 20
_SMALL_BYTES = 128 << 10  # such a file is fetched and decoded whole
_AT_A_TIME = 6  # requests, since each mostly waits
_PARQUET = ds.ParquetFileFormat()

_Cache: TypeAlias = LRUCache[Hashable, tuple[Any, int]]
Fetch: TypeAlias = Callable[[], T] | T  # the way to get it, unless it is at hand


class Reader:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._bulk, self._rest = (_Cache(n, itemgetter(1)) for n in (_BULK_BYTES, _REST_BYTES))
        self._fragments = WeakKeyDictionary[File, ds.Fragment]()
        self._lock = threading.Lock()
        self.pool = ThreadPoolExecutor(2 * _AT_A_TIME, "lake")

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)

    def scan(
        self,
        files: Sequence[File],
        columns: Sequence[str],
        wanted: pc.Expression | None = None,
        *,
        without: NDArray[np.int64] | None = None,
        more: Iterable[pa.Table] = (),
    ) -> Iterator[pa.Table]:
        """The rows of these files and `more`, in order. `without` has sorted ids to leave out."""
        without = without if without is not None and without.size else None
        # Arrow does not tell which columns an expression reads, but it does print them.
        named = {*columns, *re.findall(r"\w+", str(wanted))}
        named |= {layout.ROW_ID} if without is not None else set()
        files = self._pruned(files, wanted)

        def pieces() -> Iterator[pa.Table]:
            found = self._ahead(self._pieces_of(file, wanted, named) for file in files)
            yield from self._ahead(piece for of_file in found for piece in of_file)
            yield from (_only(named, rows) for rows in more)

        for rows in gathered(pieces()):
            rows = rows if wanted is None else rows.filter(wanted)
            if without is not None:
                rows = rows.filter(~is_among(rows[layout.ROW_ID].to_numpy(), without))
            yield rows.select(columns)

    def numbers(
        self, files: Sequence[File], column: str, wanted: pc.Expression | None = None
    ) -> NDArray[np.int64]:
        found = [rows[column].to_numpy() for rows in self.scan(files, [column], wanted)]
        return np.concatenate(found) if found else np.empty(0, np.int64)

    def deleted(self, version: Version, table: str) -> NDArray[np.int64]:
        """The sorted ids of rows that are in the table's files, and no longer in the table."""
        if table not in version.deleted:
            ids = self.numbers(version.files(layout.deleted_from(table)), layout.ROW_ID)
            version.deleted[table] = np.sort(ids, kind="stable")  # quick on runs that are in order
        return version.deleted[table]

    def remember(self, file: File, rows: pa.Table) -> None:
        """What this process has written, it need not fetch."""
        if rows.nbytes <= GROUP_BYTES:
            self._put(file, ("whole",), rows, rows.get_total_buffer_size())

    def _pruned(self, files: Sequence[File], wanted: pc.Expression | None) -> Sequence[File]:
        if wanted is None or not files:
            return files
        with self._lock:
            for file in files:
                if file not in self._fragments:
                    self._fragments[file] = self._fragment(file)
            fragments = [self._fragments[file] for file in files]
        dataset = ds.FileSystemDataset(fragments, layout.schemas()[files[0].part], _PARQUET)
        left = {fragment.path for fragment in dataset.get_fragments(wanted)}
        return [file for file in files if file.path in left]

    def _pieces_of(
        self, file: File, wanted: pc.Expression | None, named: set[str]
    ) -> Fetch[list[Fetch[pa.Table]]]:
        schema = layout.schemas()[file.part]
        columns = [name for name in schema.names if name in named]

        def groups(opened: ds.ParquetFileFragment) -> list[Fetch[pa.Table]]:
            left = opened if wanted is None else opened.subset(wanted, schema)
            return [self._group(file, opened, group.id, columns) for group in left.row_groups]

        def fetch() -> list[Fetch[pa.Table]]:
            with self._storage.explained(file.path):
                whole = self._fetch_whole(file) if file.size <= _SMALL_BYTES else None
                return groups(self._open(file)) if whole is None else [whole.select(columns)]

        if (whole := self._get(file, ("whole",))) is not None:
            return [whole.select(columns)]
        return groups(opened) if (opened := self._get(file, ("footer",))) else fetch

    def _group(
        self, file: File, opened: ds.ParquetFileFragment, number: int, columns: list[str]
    ) -> Fetch[pa.Table]:
        found = {name: self._get(file, (name, number)) for name in columns}
        if missing := [name for name in columns if found[name] is None]:
            return partial(self._fetch_group, file, opened, number, missing, found)
        return pa.table(found)

    def _fetch_group(
        self,
        file: File,
        opened: ds.ParquetFileFragment,
        number: int,
        missing: list[str],
        found: dict[str, Any],
    ) -> pa.Table:
        group, schema = opened.subset(row_group_ids=[number]), layout.schemas()[file.part]
        with self._storage.explained(file.path):
            rows = group.to_table(schema=schema, columns=missing, use_threads=False)
        for name in missing:
            found[name] = rows[name]
            self._put(file, (name, number), rows[name], rows[name].get_total_buffer_size())
        return pa.table(found)

    def _fetch_whole(self, file: File) -> pa.Table | None:
        """Unless it is only small for being compressed."""
        parquet = pq.ParquetFile(pa.BufferReader(self._storage.read(file.path)))
        if parquet.num_row_groups > 1:
            return None
        rows = parquet.read(use_threads=False).cast(layout.schemas()[file.part])
        self._put(file, ("whole",), rows, rows.get_total_buffer_size())
        return rows

    def _open(self, file: File) -> ds.ParquetFileFragment:
        opened = self._fragment(file)
        self._put(file, ("footer",), opened, 8 * opened.metadata.serialized_size)
        return opened

    def _fragment(self, file: File) -> ds.ParquetFileFragment:
        files = self._storage.files
        return _PARQUET.make_fragment(file.path, files, file.guarantee, file_size=file.size)

    def _ahead(self, fetches: Iterable[Fetch[T]]) -> Iterator[T]:
        """Their results in order, with a few under way at once."""
        waiting: deque[T | Future[T]] = deque()
        for fetch in fetches:
            waiting.append(self.pool.submit(fetch) if callable(fetch) else fetch)
            if len(waiting) == _AT_A_TIME:
                yield _result(waiting.popleft())
        yield from (_result(one) for one in waiting)

    def _get(self, file: File, what: tuple[Hashable, ...]) -> Any:
        with self._lock:
            return self._cache(file, what).get((file.path, what), (None, 0))[0]

    def _put(self, file: File, what: tuple[Hashable, ...], value: object, size: int) -> None:
        if size < _BULK_BYTES // 2:
            with self._lock:
                self._cache(file, what)[file.path, what] = value, size + 1024

    def _cache(self, file: File, what: tuple[Hashable, ...]) -> _Cache:
        return self._bulk if file.part in _BULK or what[0] in _BULK else self._rest


def _only(named: set[str], rows: pa.Table) -> pa.Table:
    return rows.select([name for name in rows.column_names if name in named])


def _result(one: T | Future[T]) -> T:
    return one.result() if isinstance(one, Future) else one
