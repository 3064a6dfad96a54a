"""A whole store as a folder with a file for each table, and a new store from such a folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Literal

import duckdb
from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel, PositiveInt, ValidationError

from spanscore.errors import DataError
from spanscore.store import schema, snapshot
from spanscore.store.api import Store
from spanscore.store.database import attached

Format = Literal["csv", "json", "parquet"]

CONTENTS = "project.json"

_SUFFIXES = {"csv": "csv", "json": "jsonl", "parquet": "parquet"}
_LONGEST_ROW = 256 << 20
# Text that a spreadsheet would run gets an apostrophe, as does text that looks as if it had one.
_FORMULA = r"''*[=+\-@\t\r]"


class Contents(BaseModel):
    store_format: PositiveInt
    files: Format
    rows: dict[str, int]


def export_project(store: Store, folder: Path, files: Format) -> Contents:
    """The folder, which has to be new or empty, appears whole or not at all."""
    with _draft_of(folder) as draft, TemporaryFile(dir=draft.parent) as file:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise DataError(f"{folder} is not empty. Name a new folder.")
        store.copy_into(file)
        draft.mkdir()
        counts, version = {}, 0
        with attached(None, sealed=False) as cursor:
            for table, rows in snapshot.read_snapshot(file):
                if table == "format":
                    version = rows.read_all()[0][0].as_py()
                    continue
                texts = [field.name for field in rows.schema if "string" in str(field.type)]
                guarded = _replaced(texts if files == "csv" else [], f"^({_FORMULA})", r"''\1")
                cursor.register("incoming", rows)
                [(counts[table],)] = cursor.execute(
                    f"COPY (SELECT {guarded} FROM incoming) TO ? (FORMAT {files})",
                    [str(draft / f"{table}.{_SUFFIXES[files]}")],
                ).fetchall()
        contents = Contents(store_format=version, files=files, rows=counts)
        (draft / CONTENTS).write_text(json.dumps(contents.model_dump(), indent=2) + "\n")
    return contents


def import_project(folder: Path, db: Path) -> Contents:
    """Makes a store in the format that was exported. Opening it then migrates it as usual."""
    if db.exists():
        raise DataError(
            f"{db} exists already. A project goes into a new store: name one with --db."
        )
    contents = _contents_of(folder)
    with _draft_of(db) as draft, attached(draft, sealed=False) as cursor:
        schema.create(cursor, str(folder), contents.store_format)
        for table, columns in snapshot.columns_of(cursor).items():
            if table != "format":
                file = folder / f"{table}.{_SUFFIXES[contents.files]}"
                _load(cursor, table, columns, file, contents)
    return contents


def _contents_of(folder: Path) -> Contents:
    try:
        return Contents.model_validate_json((folder / CONTENTS).read_bytes())
    except (OSError, ValidationError) as error:
        cause = getattr(error, "strerror", None) or "It has been changed"
        raise DataError(
            f"{folder / CONTENTS}: {cause}. Name a folder that `spanscore project export` wrote."
        ) from None


def _load(
    cursor: Cursor, table: str, columns: Mapping[str, str], file: Path, contents: Contents
) -> None:
    if not file.is_file():
        raise DataError(f"{file} is missing. Export the project again.")
    longest = min(file.stat().st_size + 1024, _LONGEST_ROW)
    reader = {
        "csv": "read_csv($file, columns = $columns, header = true, auto_detect = false,"
        f" allow_quoted_nulls = false, max_line_size = {longest}, buffer_size = {longest + 1},"
        " parallel = false, quote = '\"', escape = '\"')",
        "json": f"read_json($file, columns = $columns, maximum_object_size = {longest})",
        "parquet": "read_parquet($file)",
    }[contents.files]
    texts = [name for name, type_ in columns.items() if type_ == "VARCHAR"]
    bare = _replaced(texts if contents.files == "csv" else [], f"^''({_FORMULA})", r"\1")
    # By way of a pattern that matches only itself, since DuckDB takes every name for one.
    given = {"file": "".join(f"[{c}]" if c in "*?[" else c for c in str(file.absolute()))}
    try:
        [(count,)] = cursor.execute(
            f"INSERT INTO internal.{table} BY NAME SELECT {bare} FROM {reader}",
            given if contents.files == "parquet" else given | {"columns": columns},
        ).fetchall()
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"{file}: {cause.rstrip('.')}. Export the project again.") from None
    if count != contents.rows.get(table):
        raise DataError(
            f"{file} has {count:,} rows, and {CONTENTS} says {contents.rows.get(table)}. "
            "Export the project again, or mend that number."
        )


def _replaced(columns: list[str], pattern: str, by: str) -> str:
    each = (f"""regexp_replace("{name}", '{pattern}', '{by}') AS "{name}\"""" for name in columns)
    return f"* REPLACE ({', '.join(each)})" if columns else "*"


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix=".spanscore-", dir=path.absolute().parent) as folder:
            yield Path(folder, "draft")
            Path(folder, "draft").replace(path)
    except (OSError, duckdb.IOException) as error:
        raise DataError(f"{path}: cannot be written: {getattr(error, 'strerror', error)}") from None
