"""Parses JSON values out of a text file, one at a time, and keeps count of the lines."""

import json
import re
from dataclasses import dataclass
from typing import Any, TextIO

from spanscore.otlp.from_json import TOO_DEEP
from spanscore.otlp.limits import MAX_DOCUMENT_BYTES, MIB
from spanscore.trace.values import MAX_VALUES, is_crowded

MAX_INDENT = 32
CUT_SHORT = "the JSON that starts here is cut short; complete it or remove it"

_CROWDED = "this JSON holds millions of tiny values; split it into several, one a line"
_SPACE = re.compile(r"\s*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")
# The console exporter starts wherever the program's own output stopped.
_PRINTED_MID_LINE = r'.(?=\{\n {4}"(?:name|body)": )'


@dataclass
class Damage(Exception):
    line: int
    message: str
    text: str = ""  # how the damaged part begins


class TooLarge(Exception):
    pass


class Window:
    """The part of a file that is in memory. `text[start:]` is unread, and begins on `line`."""

    def __init__(self, file: TextIO) -> None:
        self.text = ""
        self.start = 0
        self.line = 1
        self.taken = 0  # characters
        self.indent = 0
        self.misencoded_line = 0
        self._file = file
        self._decoder = json.JSONDecoder()
        self._last_size = 0

    def has_more(self) -> bool:
        return self.start < len(self.text) or self._read_more()

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.start)
        return found[0] if found else ""

    def line_at(self, position: int) -> int:
        return self.line + self.text.count("\n", self.start, max(position, self.start))

    def advance(self, position: int) -> None:
        self.taken += position - self.start
        self.line, self.start = self.line_at(position), position

    def skip_to_next_object(self) -> int:
        """Return the last line that was skipped."""
        while not (found := self._next_object(len(self.text))):
            self.advance(max(self.start, len(self.text) - MAX_INDENT - 1))
            if not self._read_more():
                self.advance(len(self.text))
                return self.line - self.text.endswith("\n")
        self.advance(found.start() + (found[0][0] != "\n"))
        return self.line

    def next_character(self) -> str:
        """Pass over white space, and return what follows it: "" at the end of the file."""
        while self.has_more():
            if not (space := self.match(_SPACE)):
                return self.text[self.start]
            self.advance(self.start + len(space))
        return ""

    def parse(self, limit: int) -> Any:
        """Take the value that starts here. Raises TooLarge if it runs past `limit` characters."""
        if len(self.text) - self.start < min(self._last_size, limit):
            self._read_more()  # It is probably like the last, and a second try costs a parse.
        while True:
            try:
                value, end = self._decoder.raw_decode(self.text, self.start)
            except json.JSONDecodeError as error:
                self._read_past(error, limit)
            except RecursionError:
                raise self.damage(TOO_DEEP) from None
            except ValueError:
                raise self.damage("a number has thousands of digits; quote it") from None
            else:
                may_go_on = isinstance(value, int | float) and end > len(self.text) - _LONGEST_TOKEN
                if not (may_go_on and self._read_more()):
                    break
        if not self.text.isascii() and (stray := _UNDECODED.search(self.text, self.start, end)):
            self.misencoded_line = self.misencoded_line or self.line_at(stray.start())
        self._last_size = end - self.start
        self.advance(end)
        return value

    def damage(self, message: str, position: int | None = None) -> Damage:
        """A fault at `position`, or with none, in whatever starts here."""
        end = self.start + MIB if position is None else position
        if next_object := self._next_object(end):
            end = next_object.start()
        return Damage(self.line_at(position or 0), message, self.text[self.start : end])

    def _read_past(self, error: json.JSONDecodeError, limit: int) -> None:
        """Read on if the error only means that the window ends too soon."""
        unterminated = error.msg.startswith("Unterminated string")
        if unterminated or error.pos > len(self.text) - _LONGEST_TOKEN:
            if len(self.text) - self.start >= limit:
                raise TooLarge
            if self._read_more():
                if limit > MAX_VALUES * 2 and is_crowded(self.text):
                    raise self.damage(_CROWDED)
                return
        ran_out = unterminated or error.pos >= len(self.text)
        if ran_out or self._next_object(error.pos + 1) or self.text[error.pos] == "\n":
            raise self.damage(CUT_SHORT)
        fault = error.msg.removesuffix(" at")
        raise self.damage(f"this is not valid JSON ({fault}); mend the line", error.pos)

    def _next_object(self, before: int) -> re.Match[str] | None:
        opening = re.compile(rf"\n[ \t]{{0,{self.indent}}}[{{\[\ufeff]|{_PRINTED_MID_LINE}")
        return opening.search(self.text, self.start, before)

    def _read_more(self) -> bool:
        unread = len(self.text) - self.start
        more = self._file.read(max(MIB, min(3 * unread, MAX_DOCUMENT_BYTES - unread)))
        if more:
            self.text, self.start = self.text[self.start :] + more, 0
        return bool(more)
