"""One version of a lake as a store's tables, with the changes that are yet to be committed."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from spanscore.errors import StoreError
from spanscore.store.cursor import Cursor, Parameters
from spanscore.store.lake import layout
from spanscore.store.lake.files import File
from spanscore.store.lake.index import Index
from spanscore.store.lake.log import Version
from spanscore.store.lake.reading import Reader
from spanscore.store.tables import as_table

# Two transactions conflict if they write rows with the same first one of these.
_KEYS = (
    *("trace_id", "session_id", "subject", "run_id"),
    *("key", "alert_id", "campaign_id", "digest", "digest_text", "revision"),
)
_PLACES = ("first_seen", "revision")  # the first that a table has lies among its trace's arrivals


class LakeCursor(Cursor):
    def __init__(
        self, connection: DuckDBPyConnection, version: Version, reader: Reader, index: Index
    ) -> None:
        super().__init__(connection)
        self.version, self._reader, self._index = version, reader, index
        self.added: defaultdict[str, list[pa.Table]] = defaultdict(list)  # by part
        self.removed: list[File] = []
        self._keys: set[str] = set()
        self.next_row_id = 0
        self.failure: BaseException | None = None  # DuckDB would report it as the query's fault

    def insert(self, table: str, rows: pa.Table, columns: str = "*") -> None:
        with self._able_to_read(new=rows):
            new = self.connection.sql(f"SELECT {columns} FROM new")
            filed = new.project(layout.as_filed(table, new.columns))
            checked = filed.project(f"*, {_key_of(filed.columns)} AS _key").to_arrow_table()
        for name, column in layout.tables()[table].items():
            if column.is_required and checked[column.in_files.name].null_count:
                raise ValueError(f"A row of {table} has no {name}.")
        ids = np.arange(self.next_row_id, self.next_row_id + checked.num_rows)
        self.next_row_id += checked.num_rows
        self._add(table, checked.append_column(layout.ROW_ID, pa.array(ids)))

    def append(self, table: str, rows: Sequence[NamedTuple]) -> None:
        if rows:
            self.insert(table, as_table(rows))

    def delete(self, table: str, where: str, parameters: Parameters = ()) -> None:
        self._take(table, layout.ROW_ID, where, parameters)

    def claim(self, keys: Iterable[str]) -> None:
        self._keys.update(keys)

    def digests(self) -> NDArray[np.int64]:
        return digests_of(self._keys)

    def scan(
        self, part: str, columns: Sequence[str], wanted: pc.Expression | None
    ) -> Iterator[pa.Table]:
        try:
            deleted = self._reader.deleted(self.version, part)
            if since := self.added.get(layout.deleted_from(part)):
                deleted = np.sort(np.append(deleted, pa.concat_tables(since)[0]), kind="stable")
            pieces = self._reader.scan(
                self.version.files(part),
                columns,
                self._narrowed(part, wanted),
                without=deleted,
                more=self.added.get(part, [])[:],
            )
            for piece in pieces:
                if self.is_interrupted:  # DuckDB only notices when it is handed a row
                    raise InterruptedError
                yield piece
        except (StoreError, KeyboardInterrupt, SystemExit) as error:
            self.failure = error
            raise

    def _take(self, table: str, columns: str, where: str, parameters: Parameters) -> pa.Table:
        ours = [layout.ROW_ID, "_key"]
        key = _key_of(layout.tables()[table])
        query = f"SELECT {columns}, {key} AS _key FROM lake.{table} WHERE {where}"
        rows = self.arrow(query, parameters)
        self._add(layout.deleted_from(table), rows.select(ours))
        return rows.drop_columns(ours)

    def _add(self, part: str, rows: pa.Table) -> None:
        if rows.num_rows:
            self.claim(rows["_key"].unique().to_pylist())
            self.added[part].append(rows.drop_columns("_key").cast(layout.schemas()[part]))

    def _narrowed(self, part: str, wanted: pc.Expression | None) -> pc.Expression | None:
        """A filter for one trace also names the revisions that it came in, which prunes files."""
        columns = layout.tables().get(part, {})
        place = next((pc.field(name) for name in _PLACES if name in columns), None)
        if wanted is None or place is None or part == "arrivals" or self.added:
            return wanted
        if not (trace_id := ds.get_partition_keys(wanted).get("trace_id")):
            return wanted
        near = place.is_null()  # a run can have scores of a trace that is not stored
        for first, last in self._index.find(self.version, [trace_id]):
            near |= (place >= first) & (place <= last)
        return wanted & near


def digests_of(keys: Iterable[str]) -> NDArray[np.int64]:
    """In order. They stand for the keys, since an id may itself be personal."""
    digests = (hashlib.blake2s(key.encode(errors="replace"), digest_size=8) for key in keys)
    return np.sort(np.frombuffer(b"".join(digest.digest() for digest in digests), "<i8"))


def _key_of(columns: Collection[str]) -> str:
    keys = [f"nullif({name}::TEXT, '')" for name in _KEYS if name in columns]
    return f"coalesce({', '.join(keys)}, '')"
