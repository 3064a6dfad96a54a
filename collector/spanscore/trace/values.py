"""Attribute values of any type, read as the type wanted. What does not fit is None."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, AnyStr

MAX_DEPTH = 100  # JSON nested deeper than this stays text
MAX_VALUES = 4_000_000  # and so does JSON that is crowded with more than these
MAX_COUNT = 2**63 - 1

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite_or_text(digits: str) -> float | str:
    return value if math.isfinite(value := float(digits)) else digits


# Not orjson, which rounds integers past 64 bits and refuses a document for one lone surrogate.
_decoder = json.JSONDecoder(parse_float=_finite_or_text, parse_constant=str, strict=False)
to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def is_crowded(text: AnyStr, spacing: int = 16) -> bool:
    """Whether JSON has so many tiny values that it would take gigabytes once it is parsed.

    A large text may have one every `spacing` characters. Marks inside its strings count too.
    """
    if len(text) <= MAX_VALUES:
        return False
    marks: Any = "{[," if isinstance(text, str) else b"{[,"
    return sum(map(text.count, marks)) > max(MAX_VALUES, len(text) // spacing)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def parsed(value: Any) -> Any:
    """What a JSON text stands for. Any other value comes back as it is."""
    if not isinstance(value, str) or (len(value) > MAX_VALUES and is_crowded(value)):
        return value
    document = value.strip()
    try:
        result, end = _decoder.raw_decode(document)
    except (ValueError, RecursionError):
        return value
    if end < len(document):
        return value
    if end > MAX_DEPTH and value.count("[") + value.count("{") > MAX_DEPTH and _too_deep(result):
        return value
    if "\\u" in value and _ESCAPED_SURROGATE.search(value):
        return _decoder.decode(well_formed(to_json(result)))
    return result


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        level = [x for nest in nests for x in (nest.values() if isinstance(nest, dict) else nest)]
    return bool(nests)


def structure(value: Any) -> dict[str, Any] | list[Any] | None:
    """An object or an array, whether it was sent as one or as JSON text."""
    if isinstance(value, str):
        if not value.lstrip().startswith(("{", "[")):
            return None
        value = parsed(value)
    return value if isinstance(value, (dict, list)) else None


def unquoted(value: Any) -> Any:
    """A string that was encoded as JSON, as itself. Any other value comes back as it is."""
    return parsed(value) if isinstance(value, str) and value.startswith('"') else value


def text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else to_json(value)


def readable(value: Any) -> str | None:
    """As `text`, but with the `\\u` escapes of JSON text spelled out."""
    escaped = isinstance(value, str) and "\\u" in value
    return text((structure(value) or value) if escaped else value)


def label(value: Any) -> str | None:
    """A name or an id."""
    if isinstance(value, str):
        return value or None
    return str(value) if type(value) is int else None


def number(value: Any) -> float | None:
    if type(value) not in (int, float, str):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def amount(value: Any) -> float | None:
    result = number(value)
    return result if result is not None and result >= 0 else None


def count(value: Any) -> int | None:
    """A whole number that fits a signed 64-bit column and is not negative."""
    if type(value) is not int:
        result = number(value)
        if result is None or not result.is_integer():
            return None
        value = int(result)
    return value if 0 <= value <= MAX_COUNT else None


def first(mapping: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def dig(value: Any, *path: str | int) -> Any:
    """What lies at a path of keys and indexes."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and value:
            value = value[step] if step < len(value) else None
        else:
            return None
    return value
