"""A whole store as a folder with a file for each table, and a new store from such a folder."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import duckdb
from duckdb import DuckDBPyConnection
from pydantic import ValidationError

from spanscore.drafts import draft_of, publish
from spanscore.errors import DataError
from spanscore.store import snapshot
from spanscore.store.api import Store
from spanscore.store.backup import add_uploads, first_line, new_store
from spanscore.store.database import attached
from spanscore.store.location import Location
from spanscore.store.results import FORMULA_STARTS

Format = Literal["csv", "json", "parquet"]

CONTENTS = "project.json"

_SUFFIXES = {"csv": "csv", "json": "jsonl", "parquet": "parquet"}
_LONGEST_ROW = 256 << 20
# Text that a spreadsheet would run gets an apostrophe, as does text that looks as if it had one.
_FORMULA = f"''*[{re.escape(''.join(FORMULA_STARTS))}]"


class Contents(snapshot.Contents):
    files: Format


def export_project(store: Store, folder: Path, files: Format) -> Contents:
    """The folder, which has to be new or empty, appears whole or not at all."""
    with draft_of(folder) as draft, TemporaryFile(dir=draft.parent) as file:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise DataError(f"{folder} is not empty. Name a new folder.")
        store.copy_into(file)
        draft.mkdir()
        with snapshot.read_snapshot(file, "The copy of the store") as copy:
            contents = Contents(**copy.contents.model_dump(), files=files)
            with attached(None, sealed=False) as cursor:
                for table in contents.rows:
                    _write(cursor, copy, table, draft / f"{table}.{_SUFFIXES[files]}", files)
            copy.extract_uploads(draft)
        (draft / CONTENTS).write_text(json.dumps(contents.model_dump(), indent=2) + "\n")
        publish(draft, folder)
    return contents


def import_project(folder: Path, db: Location) -> Contents:
    contents = _contents_of(folder)
    with new_store(db, folder, contents) as (cursor, _):
        for table, columns in snapshot.columns_of(cursor).items():
            _load(cursor, table, columns, folder / f"{table}.{_SUFFIXES[contents.files]}", contents)
        add_uploads(folder / snapshot.UPLOADS, db)
    return contents


def _write(
    cursor: DuckDBPyConnection, copy: snapshot.Snapshot, table: str, file: Path, files: Format
) -> None:
    with copy.rows_of(table) as rows:
        texts = [field.name for field in rows.schema if "string" in str(field.type)]
        guarded = _replaced(texts if files == "csv" else [], f"^({_FORMULA})", r"''\1")
        cursor.register("incoming", rows)
        try:
            cursor.execute(
                f"COPY (SELECT {guarded} FROM incoming) TO ? (FORMAT {files})", [str(file)]
            )
        except duckdb.IOException as error:
            raise OSError(first_line(error)) from None


def _contents_of(folder: Path) -> Contents:
    try:
        return Contents.model_validate_json((folder / CONTENTS).read_bytes())
    except (OSError, ValidationError) as error:
        cause = getattr(error, "strerror", None) or "It has been changed"
        raise DataError(
            f"{folder / CONTENTS}: {cause}. Name a folder that `spanscore project export` wrote."
        ) from None


def _load(
    cursor: DuckDBPyConnection,
    table: str,
    columns: Mapping[str, str],
    file: Path,
    contents: Contents,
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
        raise DataError(f"{file}: {first_line(error)}. Export the project again.") from None
    if count != contents.rows.get(table):
        raise DataError(
            f"{file} has {count:,} rows, and {CONTENTS} says {contents.rows.get(table)}. "
            "Export the project again, or mend that number."
        )


def _replaced(columns: list[str], pattern: str, by: str) -> str:
    each = (f"""regexp_replace("{name}", '{pattern}', '{by}') AS "{name}\"""" for name in columns)
    return f"* REPLACE ({', '.join(each)})" if columns else "*"
