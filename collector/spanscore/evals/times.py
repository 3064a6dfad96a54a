"""A time as people write it, in an address or on the command line."""

import re
from datetime import UTC, datetime

from spanscore.errors import SpanscoreError

# In an address, a plus that nobody escaped arrives as a space.
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$")


def read_time(text: str) -> datetime:
    """ISO 8601, in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+\2", text.strip().upper()))
    except ValueError:
        time = None
    if time is None or not 1900 <= time.year <= 2600:  # OTLP's times end in 2554
        raise SpanscoreError(f"“{text}” is not a time. Write one like 2026-03-01T09:30Z.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
