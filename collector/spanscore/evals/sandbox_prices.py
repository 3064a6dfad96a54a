"""What one step of a template may take, in characters, where that can dwarf what it is given."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from string import Formatter
from typing import Any

STEP = 32  # for a turn of a loop, a call, or a member of a list
# Filters and methods that no prompt needs, and that are withheld sooner than priced.
UNPRICED = frozenset({
    "encode", "expandtabs", "format_map", "fromkeys", "maketrans", "pprint", "to_bytes",
    "translate", "unescape", "urlize",
})  # fmt: skip

_COMPARED_FOR_ONE = 64  # A character that is only compared or moved costs time, and little of it.
_PADDING = ("center", "ljust", "rjust", "zfill")
_SEARCHING = ("strip", "lstrip", "rstrip", "trim", "rfind", "rindex", "rpartition", "rsplit")
_TAKING_APART = frozenset({
    "batch", "groupby", "join", "list", "map", "max", "min", "reject", "rejectattr", "rsplit",
    "select", "selectattr", "slice", "sort", "split", "splitlines", "striptags", "title", "unique",
    "urlencode", "wordcount", "wordwrap",
})  # fmt: skip
_PERCENT_WIDTH = re.compile(r"[%).][-#0 +]*+(\d+)")

Measure = Callable[[Any], int]


def sign_price(sign: str, left: Any, right: Any, size: Measure) -> int:
    if sign == "%" and isinstance(left, str):
        return _percent_price(left, right if isinstance(right, tuple) else [right], size)
    if sign == "**" and isinstance(left, int) and isinstance(right, int):
        return left.bit_length() * abs(right) * STEP
    if sign == "*":
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sequence) and isinstance(times, int):
                return size(repeated) * max(times, 0)
    return 0


def method_price(name: str, text: str, values: Sequence[Any], size: Measure) -> int:
    if name == "join" and values:
        return filter_price(name, values[0], [text], {}, size)
    if name == "format":
        specs = [spec or "" for _, field, spec, _ in Formatter().parse(text) if field is not None]
        if any("{" in spec for spec in specs):
            raise ValueError("write a width in the format itself, or use ljust or rjust")
        widths = _total(digits for spec in specs for digits in re.findall(r"\d+", spec))
        return widths + len(specs) * size(values)
    return filter_price(name, text, values, {}, size)


def filter_price(
    name: str, subject: Any, given: Sequence[Any], named: Mapping[str, Any], size: Measure
) -> int:
    values = [*given, *named.values()]
    widths = sum(abs(value) if isinstance(value, int) else size(value) for value in values)
    members = len(subject) if isinstance(subject, Sized) else 0
    price = members * STEP // 2 if name in _TAKING_APART and isinstance(subject, str) else 0
    if name in _PADDING:
        price += widths
    elif name in _SEARCHING:
        price += size(subject) * size(values) // _COMPARED_FOR_ONE // STEP
    elif name in ("batch", "slice", "round"):
        price += widths * STEP
    elif name in ("indent", "tojson"):
        price += size(subject) * widths
    elif name == "join":
        price += members * size(values)
    elif name == "replace":
        old = given[0] if given else named.get("old", "")
        price += str(subject).count(str(old)) * size(values[1:] if given else values)
    elif name == "format":
        price += _percent_price(str(subject), values, size)
    elif name == "wordwrap":  # A long word is copied again for each line that is cut from it.
        longest = max(map(len, str(subject).split()), default=0) if price < 2**28 else 0
        breaks = sum(len(value) for value in values if isinstance(value, str))
        price += members * (breaks + longest // _COMPARED_FOR_ONE)
    elif name == "striptags":
        price += size(subject) * str(subject).count("<") // _COMPARED_FOR_ONE // STEP
    elif name == "sum" and any(isinstance(value, list | tuple) for value in values):
        price += members * size(subject) // _COMPARED_FOR_ONE
    return price


def _percent_price(text: str, values: Sequence[Any], size: Measure) -> int:
    widths = _total(_PERCENT_WIDTH.findall(text))
    if "*" in text:
        widths += sum(abs(value) for value in values if isinstance(value, int))
    return widths + text.count("%") * size(values)


def _total(numerals: Iterable[str]) -> int:
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in numerals)
