"""A DuckDB in memory, whose tables are whatever the cursor that has it at the moment says.

The schema `files` has each part as it is filed, `lake` has it in its table's own types, and
`internal` is that without the rows' ids.
"""

import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from spanscore.store import schema, views
from spanscore.store.database import attached
from spanscore.store.lake import layout
from spanscore.store.lake.cursor import LakeCursor
from spanscore.trace.records import LogRecord

# What makes a record the same as one that was sent before.
_SAME = {"spans": ("trace_id", "span_id"), "logs": LogRecord._fields}


class Engine:
    """For one cursor at a time."""

    def __init__(self) -> None:
        self.cursor: LakeCursor | None = None
        spill = Path(tempfile.gettempdir(), f"spanscore-{uuid.uuid4().hex}")
        self.connection = attached(None, spill=str(spill))
        self.connection.execute("CREATE SCHEMA internal; CREATE SCHEMA lake; CREATE SCHEMA files")
        self.connection.execute("USE store.files")
        tables = {table: table for table in layout.tables()}
        parts = tables | {inbox: table for table, inbox in layout.INBOXES.items()}
        for part in parts:
            self.connection.from_arrow(_Part(self, part)).create_view(part)
        definitions = {
            **{
                f"lake.{part}": f"SELECT {layout.as_queried(t)}, {layout.ROW_ID} FROM files.{part}"
                for part, t in parts.items()
            },
            **{f"internal.{t}": f"SELECT {layout.as_queried(t)} FROM files.{t}" for t in tables},
            "internal.format": f"SELECT {len(schema.MIGRATIONS)} AS version",
            **views.VIEWS,
            "spans": views.spans_in(_acknowledged("spans")),
            "logs": views.logs_in(_acknowledged("logs")),
        }
        statements = (f"CREATE VIEW {name} AS {query}" for name, query in definitions.items())
        self.connection.execute(";".join(["USE store.main", *statements]))


def _acknowledged(table: str) -> str:
    """With what is still in the inbox. Only that is ranked, and the later of two versions wins."""
    inbox, same = f"lake.{layout.INBOXES[table]}", _SAME[table]
    on = " AND ".join(f"stored.{name} IS NOT DISTINCT FROM newer.{name}" for name in same)
    return f"""(
        SELECT stored.* FROM lake.{table} stored ANTI JOIN {inbox} newer ON {on}
        UNION ALL FROM {inbox} QUALIFY 1 = row_number() OVER (
            PARTITION BY {", ".join(same)} ORDER BY revision DESC, {layout.ROW_ID} DESC))"""


class _Scanner(NamedTuple):
    rows: pa.RecordBatchReader

    def to_reader(self) -> pa.RecordBatchReader:
        return self.rows


class _Part(ds.Dataset):  # type: ignore[misc]
    """DuckDB hands a dataset's `scanner` the columns and the constant filters of each scan."""

    def __init__(self, engine: Engine, part: str) -> None:
        self._engine, self._part = engine, part

    @property
    def schema(self) -> pa.Schema:
        return layout.schemas()[self._part]

    def scanner(
        self, columns: Sequence[str] | None = None, filter: pc.Expression | None = None, **_: Any
    ) -> _Scanner:
        assert self._engine.cursor
        columns = columns or self.schema.names
        pieces = self._engine.cursor.scan(self._part, columns, filter)
        batches = (batch for rows in pieces for batch in rows.combine_chunks().to_batches())
        schema = pa.schema(map(self.schema.field, columns))
        return _Scanner(pa.RecordBatchReader.from_batches(schema, batches))
