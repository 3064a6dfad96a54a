"""What is put in the place of a secret."""

import hmac
import re
from bisect import bisect_right
from collections.abc import Iterable

REDACTED = "[REDACTED]"  # which extraction reads, where it stands alone, as text that is not known

Stretch = tuple[int, int]  # of a text's bytes

_MARK = re.compile(re.escape(REDACTED) + "|anon-[0-9a-f]{16}")
_MARK_IN_BYTES = re.compile(_MARK.pattern.encode())


def pseudonym(id_: str, salt: str) -> str:
    return "anon-" + hmac.digest(salt.encode(), encoded(id_), "sha256")[:8].hex()


def is_mark(text: str) -> bool:
    return bool(_MARK.fullmatch(text))


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def blanked(text: bytes, secrets: Iterable[Stretch]) -> bytes:
    """Secrets that touch become one mark. What lies within an earlier mark is no secret."""
    marks = [found.span() for found in _MARK_IN_BYTES.finditer(text)]
    starts = [start for start, _ in marks]

    def mark_at(position: int) -> Stretch | None:
        before = bisect_right(starts, position)
        return marks[before - 1] if before and position < marks[before - 1][1] else None

    pieces, done = [], -1
    for start, end in sorted(secrets):
        first, last = mark_at(start), mark_at(end - 1)
        if start == end or (first and first == last):
            continue
        if (start := first[0] if first else start) > done:
            pieces += [text[max(done, 0) : start], REDACTED.encode()]
        done = max(done, last[1] if last else end)
    return b"".join([*pieces, text[max(done, 0) :]])
