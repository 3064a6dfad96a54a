"""A query's result as Python values, JSON and CSV."""

import base64
import csv
import io
import re
from decimal import Decimal
from typing import Any

import orjson
import pyarrow as pa

from spanscore.errors import SqlError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(?:[0-9]*\.)?[0-9]+")


def rows(table: pa.Table) -> list[list[Any]]:
    """Plain values. A JSON column gives its text."""
    return _transposed([_values(table, index) for index in range(table.num_columns)])


def json_rows(table: pa.Table) -> list[list[Any]]:
    """Values for `to_json`. A JSON column is set in as it stands, so that no digit is lost."""
    columns = [_values(table, index) for index in range(table.num_columns)]
    for index, type_ in enumerate(table.schema.types):
        if isinstance(type_, pa.JsonType):
            columns[index] = [text and _embedded(text) for text in columns[index]]
    return _transposed(columns)


def _embedded(text: str) -> Any:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:  # DuckDB lets NaN and trailing commas through
        return text
    return orjson.Fragment(text)


def records(table: pa.Table) -> list[dict[str, Any]]:
    """`json_rows` as objects. A repeated column name gets a number."""
    names: list[str] = []
    for name in table.column_names:
        unique, number = name, 0
        while unique in names:
            number += 1
            unique = f"{name}_{number}"
        names.append(unique)
    return [dict(zip(names, row, strict=True)) for row in json_rows(table)]


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, default=_plain)


def to_text(value: Any) -> str:
    """A value that is not NULL, as one cell."""
    if isinstance(value, bool | list | dict):
        return to_json(value).decode()
    return str(_plain(value) if isinstance(value, bytes) else value)


def with_formula_guard(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    So does text that looks guarded already, which lets the guard be taken off again.
    """
    bare = text.lstrip("'")
    return f"'{text}" if bare.startswith(FORMULA_STARTS) and not _NUMBER.fullmatch(bare) else text


def without_formula_guard(text: str) -> str:
    return text[1:] if text.startswith("'") and with_formula_guard(text[1:]) == text else text


def to_csv(table: pa.Table) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, str):
            return with_formula_guard(value)
        return "" if value is None else to_text(value)

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [table.column_names, *rows(table)])
    return text.getvalue()


def as_file(table: pa.Table, format: str) -> bytes:
    """As csv, json or parquet."""
    if format != "parquet":
        return to_csv(table).encode() if format == "csv" else to_json(records(table)) + b"\n"
    from pyarrow import parquet

    try:
        parquet.write_table(table, file := io.BytesIO())
    except pa.ArrowNotImplementedError as error:
        raise SqlError(f"Cast each column that Parquet cannot hold to TEXT. {error}") from None
    return file.getvalue()


def _values(table: pa.Table, index: int) -> list[Any]:
    try:
        return list(table.column(index).to_pylist())
    except (OverflowError, ValueError):
        name = table.column_names[index]
        raise SqlError(
            f"Column {name!r} holds a value that cannot be shown. Cast it to text, with ::text."
        ) from None


def _transposed(columns: list[list[Any]]) -> list[list[Any]]:
    return [list(row) for row in zip(*columns, strict=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return orjson.Fragment(f"{value:f}")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value)
