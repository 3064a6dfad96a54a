"""Users' regular expressions, in RE2, which no text can make slow."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import re2

from spanscore.errors import SpanscoreError
from spanscore.trace.privacy.marks import Stretch, encoded

# The group is a sign that asks what lies around a match. The rest can hold a look-alike of one.
_SIGNS = re.compile(
    r"(\\[bBAz]|[$^])|\\Q.*?\\E|\\[pP]\{.*?\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]", re.DOTALL
)
_QUOTATION = re.compile(r"\\Q.*?(\\E|\Z)|\\.", re.DOTALL)


class Patterns:
    def __init__(self, written: Sequence[str]) -> None:
        self._each = [_checked(one, n, len(written)) for n, one in enumerate(written, 1)]
        # One with a quotation mark may be meant for a key and its value together, as JSON text.
        self._for_members = [one for one in self._each if b'"' in one.pattern]
        # These match wherever the patterns do, even once the text is part of a longer one.
        self.signs = [_SIGNS.sub(_unless_sign, _closed(one)) for one in written]

    def find(self, text: bytes) -> Iterator[Stretch]:
        """Each on its own, so that where two overlap, neither leaves a part behind."""
        return (found.span() for one in self._each for found in one.finditer(text))

    def match_number(self, number: float) -> bool:
        """The digits after a point are nobody's card number, so a fraction has to match whole."""
        if isinstance(number, int) or number.is_integer():
            return any(one.search(b"%d" % number) for one in self._each)
        written = repr(number).encode(), repr(abs(number)).encode()
        return any(one.fullmatch(form) for one in self._each for form in written)

    def match_member(self, key: str, value: object) -> bool:
        if not self._for_members or not isinstance(value, str | int | float):
            return False
        name, shown = encoded(f'"{key}":'), f'"{value}"' if isinstance(value, str) else str(value)
        return any(
            found.start() < len(name) < found.end()
            for one in self._for_members
            for space in ("", " ")
            for found in one.finditer(name + encoded(space + shown))
        )


def compiled(pattern: str) -> Any:
    """For UTF-8 bytes."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 64 << 20
    return re2.compile(encoded(pattern), options)


def _checked(pattern: str, number: int, of: int) -> Any:
    """What is said of it quotes none of it, since it may be a secret."""
    name = "--redact-pattern" + f" (number {number} of {of})" * (of > 1)
    try:
        expression = compiled(pattern)
    except re2.error as error:
        cause = error.args[0].partition(b": ")[0].decode()
        raise SpanscoreError(
            f"{name} is no regular expression: {cause}. It is read by RE2, which has no lookarounds"
            r" or backreferences. For exact text, write \QTEXT\E."
        ) from None
    if expression.search(b""):
        raise SpanscoreError(f"{name} matches empty text. Mend it, such as with + in place of *.")
    return expression


def _closed(pattern: str) -> str:
    """A \\Q that is left open would take in whatever is put after the pattern."""
    return _QUOTATION.sub(lambda found: found[0] + r"\E" * (found[1] == ""), pattern)


def _unless_sign(found: re.Match[str]) -> str:
    return "(?:)" if found[1] else found[0]
