"""Reads and writes Parquet."""

import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spanscore.errors import DataError
from spanscore.evals.datasets.columns import Wanted, has_prefix
from spanscore.evals.datasets.limits import CELL_BYTES, MIB, WrittenOut, most_unpacked
from spanscore.evals.datasets.table import Row, Table
from spanscore.evals.datasets.values import DECODER, find

_BATCH_ROWS = 2048
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def read_parquet(path: Path, file: IO[bytes], wanted: Wanted) -> Table:
    def damaged() -> DataError:
        return DataError(f"{path}: this Parquet file is damaged or cut short; write it again")

    size = file.seek(0, io.SEEK_END)
    try:
        parquet = pq.ParquetFile(file, arrow_extensions_enabled=True)
        schema = parquet.schema_arrow
        _check_stated_sizes(path, parquet, size)
    except (pa.ArrowException, OSError, ValueError):
        raise damaged() from None

    def rows() -> Iterator[Row]:
        try:
            batches = _batches(file, parquet, WrittenOut(path, size))
            values = (row for batch in batches for row in zip(*map(_values, batch), strict=True))
            for number, row in enumerate(values, 1):
                yield f": row {number}", dict(zip(schema.names, row, strict=True))
        except (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError):
            raise damaged() from None

    paths = frozenset(
        name
        for name in wanted.mapped
        if "." in name and any(find(row, name) is not None for _, row in rows())
    )
    return Table(schema.names, rows(), paths=paths)


def _check_stated_sizes(path: Path, parquet: pq.ParquetFile, packed: int) -> None:
    most, written_out = most_unpacked(packed), WrittenOut(path, packed)
    widths = [max(column.length, CELL_BYTES) for column in parquet.schema]
    for group in map(parquet.metadata.row_group, range(parquet.num_row_groups)):
        chunks = list(map(group.column, range(group.num_columns)))
        if sum(chunk.total_uncompressed_size for chunk in chunks) > most:
            raise DataError(
                f"{path}: a row group unpacks to over {most // MIB} MiB, too much for a file of "
                "its size; if you trust it, write smaller ones"
            )
        for chunk, width in zip(chunks, widths, strict=True):
            written_out.add(max(chunk.num_values, 0) * width)  # A run of equal values is tiny.


def _batches(
    file: IO[bytes], parquet: pq.ParquetFile, written_out: WrittenOut
) -> Iterator[pa.RecordBatch]:
    """A group is measured first, by a reader that keeps one copy of a text that rows share."""
    texts = [column.path for column in parquet.schema if column.physical_type == "BYTE_ARRAY"]
    compact = pq.ParquetFile(file, read_dictionary=texts, arrow_extensions_enabled=False)
    headings = sum(map(len, parquet.schema_arrow.names))
    for group in range(parquet.num_row_groups):
        for batch in compact.iter_batches(_BATCH_ROWS, [group]):
            written_out.add(len(batch) * headings + sum(map(_size, batch)))
        yield from parquet.iter_batches(_BATCH_ROWS, [group])


def _size(column: pa.Array) -> int:
    if isinstance(column, pa.ExtensionArray):
        return _size(column.storage)
    if isinstance(column, pa.StructArray):
        return sum(map(_size, column.flatten()))
    if pa.types.is_nested(column.type):
        return _size(column.values)
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(column.dictionary).take(column.indices)
        return int(pc.sum(lengths).as_py() or 0) + len(column) * CELL_BYTES
    return int(column.nbytes) + len(column) * CELL_BYTES


def _values(column: pa.Array) -> list[Any]:
    if isinstance(column.type, pa.JsonType):
        return [text and DECODER.decode(text) for text in column.to_pylist()]
    if pa.types.is_float32(column.type):  # By way of text, 0.1 does not become 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_binary(column.type):  # Some writers do not mark text as such.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.string())
    elif getattr(column.type, "unit", None) == "ns" and not pa.types.is_duration(column.type):
        column = column.cast(pa.string())  # Python's times end at microseconds.
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def write_parquet(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A column's type is known only after its last row, so the rows wait in a temporary file."""
    kinds: list[set[type]] = [set() for _ in columns]
    remaining = iter(rows)
    with TemporaryFile() as spool:
        while batch := list(zip(*islice(remaining, _BATCH_ROWS), strict=True)):
            for seen, values in zip(kinds, batch, strict=True):
                seen.update(_kind(value) for value in values if value is not None)
            pickle.dump(batch, spool)
        end = spool.tell()
        spool.seek(0)
        schema = pa.schema(zip(columns, map(_type, columns, kinds), strict=True))
        with pq.ParquetWriter(path, schema) as writer:
            while spool.tell() < end:
                arrays = list(map(_array, pickle.load(spool), schema.types))
                writer.write_batch(pa.record_batch(arrays, schema=schema))


def _kind(value: Any) -> type:
    return str if isinstance(value, str) else type(value)


def _type(column: str, kinds: set[type]) -> pa.DataType:
    if kinds == {int, float} and not has_prefix(column):
        return pa.float64()
    if len(kinds) > 1:
        return pa.json_()
    return _TYPES.get(next(iter(kinds), str), pa.json_())


def _array(values: Sequence[Any], type_: pa.DataType) -> pa.Array:
    if isinstance(type_, pa.JsonType):
        values = [None if value is None else orjson.dumps(value).decode() for value in values]
    elif pa.types.is_floating(type_):
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, type_)
