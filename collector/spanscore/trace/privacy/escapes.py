"""The readings of a text: as written, and with each level of escapes undone in turn."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from spanscore.trace.privacy.marks import Stretch, encoded

# Each level of JSON doubles its backslashes, so no real text is near this.
_MOST_LEVELS = 16

_SURROGATE_PAIR = rb"u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_CODED = rb"u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}"
_BACKSLASHED = re.compile(rb"""\\(?:%b|%b|[\\"'/bfnrt])""" % (_SURROGATE_PAIR, _CODED))
_PERCENTED = re.compile(rb"%[0-9a-fA-F]{2}")
_SPARE = b"\xff"  # in no UTF-8


class Reading(NamedTuple):
    text: bytes
    # For each level that was undone, last first: where each run of its text starts, and where
    # that was before.
    shifts: tuple[tuple[list[int], list[int]], ...] = ()

    def as_written(self, stretch: Stretch) -> Stretch:
        start, end = stretch
        for now, before in self.shifts:
            start, end = _shifted(start, now, before), _shifted(end, now, before)
        return start, end


def readings(text: bytes) -> Iterator[Reading]:
    yield (reading := Reading(text))
    for _ in range(_MOST_LEVELS):
        if _BACKSLASHED.search(reading.text):
            yield (reading := _undone(reading, _BACKSLASHED))
        elif _PERCENTED.search(reading.text):
            yield (reading := _undone(reading, _PERCENTED))
        else:
            return


def texts_of_readings(text: bytes) -> Iterator[bytes]:
    """Far quicker than `readings`, since the commonest escapes are undone all at once."""
    yield text
    for _ in range(_MOST_LEVELS):
        plain = text
        if b"\\" in text:
            plain = text.replace(b"\\\\", _SPARE).replace(b'\\"', b'"').replace(b"\\n", b"\n")
            plain = _BACKSLASHED.sub(_meaning, plain).replace(_SPARE, b"\\")
        if len(plain) == len(text) and b"%" in text:
            plain = _PERCENTED.sub(_meaning, text)
        if len(plain) == len(text):
            return
        yield (text := plain)


def _undone(reading: Reading, escape: re.Pattern[bytes]) -> Reading:
    now, before = [0], [0]

    def noted(found: re.Match[bytes]) -> bytes:
        meaning = _meaning(found)
        now.append(now[-1] + found.start() - before[-1] + len(meaning))
        before.append(found.end())
        return meaning

    return Reading(escape.sub(noted, reading.text), ((now, before), *reading.shifts))


def _shifted(position: int, now: list[int], before: list[int]) -> int:
    run = bisect_right(now, position) - 1
    return before[run] + position - now[run]


def _meaning(found: re.Match[bytes]) -> bytes:
    escape = found[0]
    if escape.startswith(b"%"):
        return bytes.fromhex(escape[1:].decode())
    if escape == b"\\/":
        return b"/"
    halves = escape.decode("unicode_escape").encode("utf-16", "surrogatepass")
    return encoded(halves.decode("utf-16", "replace"))
