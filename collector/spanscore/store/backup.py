"""A store as one file, and a new store from such a file or from another store."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from spanscore.drafts import draft_of, draft_of_file, publish
from spanscore.errors import DataError, needs_extra
from spanscore.store import schema
from spanscore.store.api import Store
from spanscore.store.database import attached
from spanscore.store.location import Lake, Location
from spanscore.store.snapshot import (
    Contents,
    Snapshot,
    columns_of,
    is_snapshot,
    read_snapshot,
    uploads_folder,
)


def back_up(store: Store, path: Path) -> Contents:
    """The file appears, or takes the place of an earlier backup, once it has been checked."""
    with draft_of_file(path) as draft:
        if path.exists() and path.stat().st_size and not is_snapshot(path):
            raise DataError(f"{path} exists, and is no backup. Name another file.")
        with draft.open("w+b") as file:
            store.copy_into(file)
            with read_snapshot(file, "The copy of the store") as snapshot:
                contents = snapshot.contents
        draft.chmod(0o600)
        publish(draft, path)
    return contents


def restore(path: Path, db: Location) -> Contents:
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}.") from None
    with file:
        return _restore(file, path, db)


def copy(store: Store, db: Location) -> Contents:
    """Into a new store, as of one moment."""
    _insist_on_new(db)
    with TemporaryFile() as file:
        store.copy_into(file)
        return _restore(file, "The copy of the store", db)


@contextmanager
def new_store(
    db: Location, source: object, contents: Contents
) -> Iterator[tuple[DuckDBPyConnection, Path]]:
    """Empty tables of the source's format, and a folder for scratch files.

    Once they are filled, the store is migrated to today's format, and only then appears.
    """
    _insist_on_new(db)
    with (
        draft_of_file(db) if isinstance(db, Path) else draft_of(Path(gettempdir(), "lake")) as draft
    ):
        try:
            with attached(draft, sealed=False) as cursor:
                schema.create(cursor, str(source), contents.store_format)
                yield cursor, draft.with_name(f"{draft.name}.scratch")
                schema.migrate(cursor, str(source))
                cursor.execute("CHECKPOINT store")  # closing would not tell of a full disk
                if isinstance(db, Lake):
                    from spanscore.store.lake.loading import load

                    return load(cursor, db)
        except duckdb.Error as error:
            raise OSError(first_line(error)) from None
        if db.exists():
            raise DataError(f"Another program has made {db} meanwhile. Name a new store.")
        publish(draft, db)


def add_uploads(folder: Path, db: Location) -> None:
    if folder.is_dir():
        shutil.copytree(folder, uploads_folder(db), dirs_exist_ok=True)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def _insist_on_new(db: Location) -> None:
    if isinstance(db, Lake):
        with needs_extra("cluster", f"The lake {db}"):
            from spanscore.store.lake.loading import insist_on_new
        return insist_on_new(db)
    # DuckDB would take an old log's commits for the new store's own.
    for file in (db, Path(f"{db.resolve()}.wal")):
        if file.exists():
            raise DataError(f"{file} exists already. Name a new store, or move it away.")
    return None


def _restore(file: IO[bytes], name: object, db: Location) -> Contents:
    with read_snapshot(file, name) as snapshot:
        with new_store(db, name, snapshot.contents) as (cursor, scratch):
            for table in columns_of(cursor):
                _load(cursor, table, snapshot, name)
            add_uploads(snapshot.extract_uploads(scratch), db)
        return snapshot.contents


def _load(cursor: DuckDBPyConnection, table: str, snapshot: Snapshot, path: object) -> None:
    try:
        with snapshot.rows_of(table) as rows:
            cursor.register("incoming", rows)
            [(count,)] = cursor.execute(
                f"INSERT INTO internal.{table} BY NAME FROM incoming"
            ).fetchall()
    except (KeyError, pa.ArrowException, duckdb.ProgrammingError, duckdb.DataError) as error:
        raise DataError(f"{path}: its table {table} cannot be read: {first_line(error)}.") from None
    if count != snapshot.contents.rows.get(table):
        raise DataError(f"{path}: its table {table} has lost or gained rows. Use another backup.")
