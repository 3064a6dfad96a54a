"""Filling a new lake from an embedded store's tables."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from spanscore.errors import DataError
from spanscore.store.lake import files, layout, log
from spanscore.store.lake.compaction import in_filing_order
from spanscore.store.lake.storage import Storage
from spanscore.store.location import Lake

_ROWS_AT_A_TIME = 2048
_ARRIVALS_TO_A_FILE = 500_000


def insist_on_new(lake: Lake) -> None:
    if log.exists(storage := Storage(lake)):
        raise DataError(f"{lake} is a lake already. Name a new place, before any server uses it.")
    log.insist_on_room(storage)


def load(source: DuckDBPyConnection, lake: Lake) -> None:
    """The lake appears whole, with the commit that makes it."""
    storage, written, first_id = Storage(lake), [], time.time_ns()

    def numbered(table: str, rows: pa.RecordBatchReader) -> Iterator[pa.Table]:
        nonlocal first_id
        for batch in rows:
            ids = pa.array(np.arange(first_id, first_id := first_id + batch.num_rows))
            piece = pa.table(batch).append_column(layout.ROW_ID, ids)
            yield from in_filing_order(table, [piece.cast(layout.schemas()[table])])

    for table in layout.tables():
        relation = source.sql(f"SELECT {layout.as_filed(table)} FROM internal.{table}")
        at_a_time = _ARRIVALS_TO_A_FILE if table == "arrivals" else _ROWS_AT_A_TIME
        with closing(relation.to_arrow_reader(at_a_time)) as rows:
            written += files.write(storage, table, files.today_for(table), numbered(table, rows))
    if not log.create(storage, written):
        raise DataError(f"Another program has made {lake} meanwhile. Name a new place.")
