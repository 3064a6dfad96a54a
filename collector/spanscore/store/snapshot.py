"""A whole store at one moment, in one file. Every later release has to be able to read it.

It is a ZIP archive, for its checksums and its list of members, which a cut file lacks:
`contents.json`, an Arrow stream `tables/NAME.arrows` for each table, and `uploads/`.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pydantic import BaseModel, PositiveInt

from spanscore.errors import DataError, StoreError
from spanscore.store.location import Location

LAYOUT = 1  # of the archive. The tables in it have the store's format, which is counted apart.
UPLOADS = "uploads"

_CONTENTS = "contents.json"
_ROWS_AT_A_TIME = 256  # each may hold megabytes of text
_NARROW = dict.fromkeys(("arrivals", "counted", "llm_calls", "queue", "scores"), 4096)
_MOST_CONTENTS_BYTES = 1 << 20
# What `zipfile` raises on damage depends on where that is.
_DAMAGE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


class _Layout(BaseModel):
    spanscore_backup: PositiveInt


class Contents(BaseModel):
    store_format: PositiveInt
    rows: dict[str, int]  # by table


class _Header(Contents, _Layout):
    pass


def uploads_folder(db: Location) -> Path:
    """For a lake on S3, it is in the folder where its coordinator runs."""
    if isinstance(db, Path):
        return db.absolute().with_name(f"{db.name}.uploads")
    name = db.root.removeprefix("s3://").replace("/", "-")
    return db.folder / "_uploads" if db.folder else uploads_folder(Path(name))


def columns_of(cursor: DuckDBPyConnection) -> dict[str, dict[str, str]]:
    """Each table's columns, with their types. JSON counts as text, so that it keeps every byte."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, type_ in cursor.execute(
        "SELECT table_name, column_name, data_type FROM duckdb_columns()"
        " WHERE database_name = 'store' AND schema_name = 'internal' AND table_name <> 'format'"
        " ORDER BY 1, column_index"
    ).fetchall():
        tables.setdefault(table, {})[column] = "VARCHAR" if type_ == "JSON" else type_
    return tables


def write_snapshot(cursor: DuckDBPyConnection, file: IO[bytes], db: Location | None = None) -> None:
    cursor.execute("BEGIN TRANSACTION READ ONLY")
    [(store_format,)] = cursor.execute("SELECT version FROM internal.format").fetchall()
    header = _Header(spanscore_backup=LAYOUT, store_format=store_format, rows={})
    try:
        with ZipFile(file, "w", strict_timestamps=False) as archive:
            if db:
                _write_uploads(archive, uploads_folder(db))
            for table, columns in columns_of(cursor).items():
                with archive.open(_member(table), "w", force_zip64=True) as member:
                    header.rows[table] = _write_table(cursor, table, columns, member)
            archive.writestr(_CONTENTS, header.model_dump_json(indent=2))
    except OSError as error:
        raise StoreError(f"The store cannot be copied: {error.strerror or error}.") from None


class Snapshot:
    def __init__(self, archive: ZipFile, contents: Contents) -> None:
        self._archive, self.contents = archive, contents

    @contextmanager
    def rows_of(self, table: str) -> Iterator[pa.RecordBatchReader]:
        with self._archive.open(_member(table)) as member, pa.ipc.open_stream(member) as rows:
            yield rows

    def extract_uploads(self, folder: Path) -> Path:
        """Returns the folder that they are in, which exists only if there are any."""
        names = [name for name in self._archive.namelist() if name.startswith(f"{UPLOADS}/")]
        self._archive.extractall(folder, names)
        return folder / UPLOADS


@contextmanager
def read_snapshot(file: IO[bytes], name: object) -> Iterator[Snapshot]:
    """Every byte is checked first."""
    try:
        archive = ZipFile(file)
        contents = _contents_of(archive, name)
        if damaged := archive.testzip():
            raise BadZipFile(damaged)
        for table in contents.rows:
            archive.getinfo(_member(table))
    except _DAMAGE:
        raise DataError(
            f"{name} is damaged, cut short or no backup. Name one that `spanscore backup` wrote."
        ) from None
    with archive:
        yield Snapshot(archive, contents)


def is_snapshot(path: Path) -> bool:
    with suppress(*_DAMAGE), ZipFile(path) as archive:
        return bool(_contents_of(archive, path))
    return False


def _contents_of(archive: ZipFile, name: object) -> Contents:
    with archive.open(_CONTENTS) as member:
        text = member.read(_MOST_CONTENTS_BYTES)
    if (layout := _Layout.model_validate_json(text).spanscore_backup) > LAYOUT:
        raise DataError(
            f"{name} has layout {layout}, from a newer spanscore; this one reads up to layout "
            f"{LAYOUT}. Upgrade spanscore."
        )
    return Contents.model_validate_json(text)


def _write_table(
    cursor: DuckDBPyConnection, table: str, columns: dict[str, str], file: IO[bytes]
) -> int:
    listed = ", ".join(f'"{name}"::{type_} AS "{name}"' for name, type_ in columns.items())
    at_a_time = _NARROW.get(table, _ROWS_AT_A_TIME)
    rows = cursor.sql(f"SELECT {listed} FROM internal.{table}").to_arrow_reader(at_a_time)
    # One thread, so that ingest keeps the other cores.
    options, count = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False), 0
    with pa.ipc.new_stream(file, rows.schema, options=options) as writer:
        for batch in rows:
            writer.write_batch(batch)
            count += batch.num_rows
    return count


def _write_uploads(archive: ZipFile, folder: Path) -> None:
    for path in sorted(folder.rglob("*")):
        with suppress(FileNotFoundError):  # it has just been deleted
            archive.write(path, Path(UPLOADS, path.relative_to(folder)))


def _member(table: str) -> str:
    return f"tables/{table}.arrows"
