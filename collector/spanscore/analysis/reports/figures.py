"""Numbers as reports write them."""

import math

from spanscore.analysis.reports.blocks import Unit

UNKNOWN = "-"


def written(value: float | None, unit: Unit = "number", *, signed: bool = False) -> str:
    if value is None:
        return UNKNOWN
    size = abs(value)
    match unit:
        case "rate":
            text = f"{size:.1%}"
        case "points":
            text = f"{size * 100:.1f}"
        case "usd":
            text = dollars(size)
        case "ms":
            text = f"{size / 1000:,.2f} s" if size >= 1000 else f"{size:.3g} ms"
        case "number":
            text = f"{size:,.0f}" if size >= 1000 else f"{size:.3g}"
    plus = "+" if value and (signed or unit == "points") else ""
    return f"{'-' if value < 0 else plus}{text}"


def between(interval: tuple[float, float] | None, unit: Unit, *, signed: bool = False) -> str:
    if interval is None:
        return UNKNOWN
    return " to ".join(written(end, unit, signed=signed) for end in interval)


def dollars(usd: float) -> str:
    return (
        f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.{1 - math.floor(math.log10(usd))}f}"
    )
