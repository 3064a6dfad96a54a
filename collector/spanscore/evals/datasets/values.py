"""Values as text, and text as values, with nothing lost either way."""

import base64
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any

import orjson

from spanscore.evals.datasets.limits import MAX_NESTING
from spanscore.evals.datasets.table import BadRow
from spanscore.evals.wording import storable
from spanscore.trace.values import is_crowded

TOO_DEEP = f"a value is nested over {MAX_NESTING} deep; flatten it"
WHOLE_NUMBERS = range(-(2**63), 2**63)

_NUMERAL = re.compile(r"-?[0-9]{1,19}(\.[0-9]+)?(e[+-][0-9]+)?")
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True, slots=True)
class Numeral:
    """A number in JSON that Python would spell otherwise (1.10), or that 64 bits cannot hold."""

    text: str


def _float(text: str) -> float | Numeral:
    return number if repr(number := float(text)) == text else Numeral(text)


def _integer(text: str) -> int | Numeral:
    return int(text) if len(text) <= 20 and int(text) in WHOLE_NUMBERS else Numeral(text)


DECODER = json.JSONDecoder(parse_float=_float, parse_int=_integer, strict=False)


def as_text(value: Any) -> str | None:
    """A value as an item's id, input or output. What is empty is None."""
    value = plain(value, numerals_as_written=True)
    if value is None or isinstance(value, str):
        return value or None
    return repr(value) if isinstance(value, float) else orjson.dumps(value).decode()


def plain(value: Any, *, numerals_as_written: bool = False, depth: int = 0) -> Any:
    """A value made of JSON's types alone."""
    if depth > MAX_NESTING:
        raise BadRow(TOO_DEEP)
    match value:
        case str():
            # Half of a surrogate pair, left by a cut, is no character: it stays as its \\u escape.
            return storable(value)
        case None | bool():
            return value
        case int():
            return value if int(value) in WHOLE_NUMBERS else str(value)
        case float():
            # NaN is how data frames spell an empty cell.
            return float(value) if math.isfinite(value) else None if value != value else str(value)
        case Mapping():
            return {
                plain(str(k)): plain(v, numerals_as_written=numerals_as_written, depth=depth + 1)
                for k, v in value.items()
            }
        case list() | tuple():
            return [
                plain(v, numerals_as_written=numerals_as_written, depth=depth + 1) for v in value
            ]
        case Numeral(text) if numerals_as_written:
            return orjson.Fragment(text)
        case Numeral(text):
            return text if text.lstrip("-").isdigit() or math.isinf(float(text)) else float(text)
        case Decimal():
            return typed(f"{value:f}")
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)


def typed(text: str) -> Any:
    """A cell as a boolean or a number, if that has the same spelling. What is empty is None."""
    if not text:
        return None
    if numeral := _NUMERAL.fullmatch(text):
        number = float(text) if numeral.lastindex else int(text)
        fits = isinstance(number, float) or number in WHOLE_NUMBERS
        return number if fits and repr(number) == text else text
    return _BOOLEANS.get(text.lower(), text) if len(text) <= 5 else text


def from_cell(text: str) -> Any:
    """`typed`, and JSON lists and objects too. It undoes `to_cell`."""
    if not text.startswith(("[", "{", '"')) or is_crowded(text):
        return typed(text)
    try:
        value = plain(DECODER.decode(text))
    except (ValueError, RecursionError, BadRow):
        return text
    # Quotation marks are part of the text, unless it needs them to be read as text.
    return text if isinstance(value, str) and from_cell(value) == value else value


def to_cell(value: Any) -> str:
    """A plain value as one cell. Text that would be read as something else is quoted."""
    if isinstance(value, str):
        return value if from_cell(value) == value else orjson.dumps(value).decode()
    return as_text(value) or ""


def find(row: Any, path: str) -> Any:
    """The value at a dotted path. Keys may hold dots, and a number picks from a list."""
    if isinstance(row, list):
        first, _, rest = path.partition(".")
        if re.fullmatch("-?[0-9]{1,9}", first) and -len(row) <= int(first) < len(row):
            return find(row[int(first)], rest) if rest else row[int(first)]
    elif isinstance(row, dict):
        if path in row:
            return row[path]
        for dot in re.finditer(r"\.", path):
            if (found := find(row.get(path[: dot.start()]), path[dot.end() :])) is not None:
                return found
    return None
