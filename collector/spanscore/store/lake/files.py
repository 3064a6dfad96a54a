"""A lake's Parquet files: writing them, and what the log says of each."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, reduce
from operator import and_
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake.transaction import AddAction, RemoveAction

from spanscore.store.lake import layout
from spanscore.store.lake.storage import Storage

FULL_BYTES = 32 << 20
# What is read at a time, once it is decoded. A piece of a file is skipped or read whole.
GROUP_BYTES = 4 << 20

_VARIED = layout.LONG | {layout.ROW_ID, "span_id"}  # looking for repeats in them only takes time
_UNDATED = "all"
_MILLISECOND = timedelta(milliseconds=1)  # the log has times no finer


class Bounds(NamedTuple):
    least: Any  # None if there are only nulls
    greatest: Any
    nulls: int


@dataclass(eq=False)
class File:
    path: str
    part: str
    day: str
    size: int
    rows: int
    bounds: Mapping[str, Bounds]
    written_at: float  # once it is in the log, when it was committed

    @classmethod
    def in_log(cls, action: Mapping[str, Any]) -> "File":
        """From one of Delta Lake's add actions, flattened."""
        part, day = (action[f"partition.{name}"] for name in layout.PARTITIONS)
        bounds = {
            name: Bounds(*(action[f"{of}.{name}"] for of in ("min", "max", "null_count")))
            for name in _bounded(part)
        }
        size, rows, at = (action[key] for key in ("size_bytes", "num_records", "modification_time"))
        return cls(action["path"], part, day, size, rows, bounds, at / 1000)

    @cached_property
    def guarantee(self) -> pc.Expression:
        """What holds for each of its rows, in the form that Arrow can prune by."""
        facts, schema = [pc.scalar(True)], layout.schemas()[self.part]
        for name, (least, greatest, nulls) in self.bounds.items():
            column, type_ = pc.field(name), schema.field(name).type
            if nulls == self.rows:
                facts.append(column.is_null())
            elif least is not None and greatest is not None:
                low, high = (pa.scalar(end).cast(type_) for end in (least, greatest))
                ends = column >= low, column <= high
                facts += (end | column.is_null() if nulls else end for end in ends)
        return reduce(and_, facts)

    def addition(self) -> AddAction:
        known = {name: one for name, one in self.bounds.items() if one.least is not None}
        stats = {
            "numRecords": self.rows,
            "minValues": {name: one.least for name, one in known.items()},
            "maxValues": {name: _rounded_up(one.greatest) for name, one in known.items()},
            "nullCount": {name: one.nulls for name, one in self.bounds.items()},
        }
        text = json.dumps(stats, default=lambda at: at.isoformat(timespec="milliseconds"))
        return AddAction(self.path, self.size, self._partition, _now_ms(), True, text)

    def removal(self) -> RemoveAction:
        return RemoveAction(self.path, True, _now_ms(), self.size, self._partition)

    @property
    def _partition(self) -> dict[str, str | None]:
        return dict(zip(layout.PARTITIONS, (self.part, self.day), strict=True))


def today_for(part: str) -> str:
    """By our own clock, since a sender's may be anything. The bounds find a time of theirs."""
    return datetime.now(UTC).date().isoformat() if layout.is_by_day(part) else _UNDATED


def write(storage: Storage, part: str, day: str, pieces: Iterable[pa.Table]) -> list[File]:
    """As many files as it takes. They are no part of the lake until they are committed."""
    groups, written = _regrouped(pieces), []
    while (group := next(groups, None)) is not None:
        content, bounded = pa.BufferOutputStream(), []
        with _writer(content, part) as writer:
            while group is not None:
                writer.write_table(group)
                bounded.append(group.select(_bounded(part)))
                group = next(groups, None) if content.tell() < FULL_BYTES else None
        path = f"part={part}/day={day}/{uuid.uuid4().hex}.parquet"
        storage.write(path, whole := content.getvalue())
        rows = pa.concat_tables(bounded)
        bounds = {name: _bounds(rows[name]) for name in rows.column_names}
        written.append(File(path, part, day, whole.size, rows.num_rows, bounds, time.time()))
    return written


def is_ours(path: str) -> bool:
    return path.startswith("part=") and path.endswith((".parquet", ".draft"))


def gathered(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small pieces joined, until they are worth a step of their own."""
    waiting, size = [], 0
    for piece in pieces:
        waiting.append(piece)
        size += piece.nbytes
        if size >= GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _regrouped(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for rows in gathered(piece for piece in pieces if piece.num_rows):
        step = -(-rows.num_rows // max(1, rows.nbytes // GROUP_BYTES))
        yield from (rows.slice(at, step) for at in range(0, rows.num_rows, step))


def _writer(content: pa.NativeFile, part: str) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        content,
        layout.schemas()[part],
        compression="zstd",
        use_dictionary=[name for name in layout.schemas()[part].names if name not in _VARIED],
        write_statistics=[*_bounded(part), "trace_id"],
        store_schema=False,
    )


def _bounded(part: str) -> list[str]:
    return [name for name in layout.schemas()[part].names if name in layout.BOUNDED]


def _bounds(column: pa.ChunkedArray) -> Bounds:
    ends = pc.min_max(column).as_py()
    return Bounds(ends["min"], ends["max"], column.null_count)


def _rounded_up(value: Any) -> Any:
    return value + _MILLISECOND if isinstance(value, datetime) else value


def _now_ms() -> int:
    return time.time_ns() // 10**6
