"""Lengths of time as people write them."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
DURATION = re.compile(rf"(\d+(?:\.\d*)?|\.\d+) *({'|'.join(_UNITS)})?", re.IGNORECASE)


def in_seconds(written: str | float) -> float:
    """Raises ValueError."""
    if not (match := DURATION.fullmatch(str(written).strip())):
        raise ValueError(f"{written!r} is no duration. Write one like 500ms, 30s or 24h.")
    return float(match[1]) * _UNITS[(match[2] or "s").lower()]


def in_words(seconds: float) -> str:
    unit = next((u for u in ("d", "h", "min") if seconds % _UNITS[u] == 0), "s")
    return f"{seconds / _UNITS[unit]:g} {unit}"
