"""Numbers and values as people read them. An unknown value is a dash, never 0."""

import json
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

UNKNOWN = "–"

Number = int | float | Decimal
Unit = Literal["number", "ms", "usd"]


def number(value: Number) -> str:
    """An integer with every digit, anything else with at least three significant ones."""
    return f"{int(value):,}" if value == int(value) else _significant(value, 0)


def milliseconds(value: Number) -> str:
    for size, name in ((3_600_000, "h"), (60_000, "min"), (1000, "s")):
        if value >= size:
            return f"{_significant(value / size, 0)} {name}"
    if 0 < value < 1:
        return f"{round(value * 1000)} µs"
    return f"{round(value) if value >= 10 else number(value)} ms"


def usd(value: Number) -> str:
    return f"${_significant(value, 2)}"


def percent(share: float) -> str:
    """100% and 0% are kept for all and none."""
    if share in (0, 1):
        return f"{share:.0%}"
    nearest_end = min(share, 1 - share) * 100
    return f"{share:.{max(1, math.ceil(-math.log10(nearest_end)))}%}"


_UNITS: dict[Unit, Callable[[Number], str]] = {"number": number, "ms": milliseconds, "usd": usd}


def show(value: Any, unit: Unit = "number") -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool) or not isinstance(value, Number):
        return text(value)
    if not math.isfinite(value):
        return UNKNOWN
    return f"-{_UNITS[unit](-value)}" if value < 0 else _UNITS[unit](value)


def text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _significant(value: Number, least_decimals: int) -> str:
    decimals = 2 - math.floor(math.log10(abs(float(value)))) if value else 0
    return f"{value:,.{max(decimals, least_decimals)}f}"
