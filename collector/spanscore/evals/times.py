"""A time as people write it, in an address or on the command line."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from spanscore.errors import SpanscoreError

# In an address, a plus that nobody escaped arrives as a space.
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$")


def iso_time(text: str) -> datetime:
    """ISO 8601, in UTC unless it says otherwise. Raises ValueError."""
    time = datetime.fromisoformat(text.strip().upper())
    return time.replace(tzinfo=time.tzinfo or UTC)


def read_time(text: str) -> datetime:
    """From a page's address, where it has to be a time that a range can be worked out from."""
    with suppress(ValueError):
        time = iso_time(_LOST_PLUS.sub(r"\1+\2", text.strip()))
        if 1900 <= time.year <= 2600:  # OTLP's times end in 2554
            return time.astimezone(UTC)
    raise SpanscoreError(f"“{text}” is not a time. Write one like 2026-03-01T09:30Z.")
