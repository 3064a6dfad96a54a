"""Where collectors leave what they are sent, until it is checked against what is stored."""

import time
from typing import NamedTuple, TypeVar

from spanscore.store import raw
from spanscore.store.lake import layout
from spanscore.store.lake.database import LakeDatabase
from spanscore.store.lake.files import File
from spanscore.store.lake.log import Version
from spanscore.store.lake.reading import Reader
from spanscore.trace.records import Batch, LogRecord, SpanRecord

Record = TypeVar("Record", SpanRecord, LogRecord)

_MOST_RECORDS = 20_000
_MOST_BYTES = 16 << 20


class Delivery(NamedTuple):
    files: list[File]
    records: Batch
    committed_at: float  # the last of them


def leave(database: LakeDatabase, batch: Batch) -> None:
    """Its rows have the number of the latest version, so they follow all that is acknowledged."""
    with database.cursor() as cursor:
        cursor.next_row_id = time.time_ns()
        raw.insert_records(cursor, batch, cursor.version.number)
    written = database.write({layout.INBOXES[name]: rows for name, rows in cursor.added.items()})
    if written:
        database.log.commit(lambda version: written)


def waiting(version: Version) -> list[File]:
    """In the order of their commits."""
    files = [file for inbox in layout.INBOXES.values() for file in version.files(inbox)]
    return sorted(files, key=lambda f: (f.bounds["revision"].least, f.bounds[layout.ROW_ID].least))


def collect(reader: Reader, version: Version) -> Delivery:
    """The first of what is waiting, and as much more as makes a commit of modest size."""
    in_order = waiting(version)
    of_spans, spans = _first(reader, in_order, "spans", SpanRecord)
    of_logs, logs = _first(reader, in_order, "logs", LogRecord)
    files = of_spans + of_logs
    # A collector's clock that is ahead must not keep a trace waiting.
    committed_at = min(max((file.written_at for file in files), default=0), time.time())
    return Delivery(files, Batch(spans, logs), committed_at)


def _first(
    reader: Reader, files: list[File], table: str, record: type[Record]
) -> tuple[list[File], list[Record]]:
    """It goes by what it has decoded, since a repeated prompt takes no room in a file."""
    files = [file for file in files if file.part == layout.INBOXES[table]]
    pieces = reader.scan(files, record._fields)
    records: list[Record] = []
    taken = wanted = size = 0
    while taken < len(files) and wanted < _MOST_RECORDS and size < _MOST_BYTES:
        taken, wanted = taken + 1, wanted + files[taken].rows
        while len(records) < wanted:
            size += (piece := next(pieces)).nbytes
            columns = (column.to_pylist() for column in piece.columns)
            records += map(record._make, zip(*columns, strict=True))
    return files[:taken], records[:wanted]
