"""Users' text, made safe to show anywhere."""

import re

# Control codes, marks that reorder a line, and what UTF-8 or XML cannot hold.
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int | None = None) -> str:
    text = harmless(" ".join(text.split()))
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def lines(text: str) -> str:
    return harmless(text.replace("\r\n", "\n"))


def and_more(count: int) -> str:
    return f"…and {count:,} more."
