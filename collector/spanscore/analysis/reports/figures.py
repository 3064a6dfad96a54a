"""Numbers as reports write them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # every command imports this module, and the blocks are slow to define
    from spanscore.analysis.reports.blocks import Unit

UNKNOWN = "-"
OUTCOMES = "pass/fail/skip/err"


def written(value: float | None, unit: "Unit" = "number", *, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return UNKNOWN
    size = abs(value)
    match unit:
        case "rate":
            text = _percent(size)
        case "points":
            text = f"{size * 100:.1f}"
        case "usd":
            text = dollars(size)
        case "ms":
            text = f"{size / 1000:,.2f} s" if size >= 999.5 else f"{size:.3g} ms"
        case "number":
            text = f"{size:,.0f}" if size >= 999.5 else f"{size:.3g}"
    plus = "+" if value and (signed or unit == "points") else ""
    return f"{'-' if value < 0 else plus}{text}"


def between(interval: tuple[float, float] | None, unit: "Unit", *, signed: bool = False) -> str:
    if interval is None:
        return UNKNOWN
    return " to ".join(written(end, unit, signed=signed) for end in interval)


def outcomes(totals: Mapping[str, Any]) -> str:
    """For a column headed `OUTCOMES`."""
    return "/".join(f"{totals[count]:,}" for count in ("passed", "failed", "skipped", "errors"))


def _percent(share: float) -> str:
    """One failure in thousands does not round to 100%, nor one pass to 0%."""
    nearest_end = round(min(share, abs(1 - share)), 7)
    decimals = -math.floor(math.log10(nearest_end * 100)) if 0 < nearest_end <= 0.0005 else 1
    return f"{share:.{decimals}%}"


def dollars(usd: float) -> str:
    return (
        f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.{1 - math.floor(math.log10(usd))}f}"
    )
