"""The keys whose values are secret: in a path of keys, and as labels in running text."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import re2

from spanscore.errors import SpanscoreError
from spanscore.trace.privacy.marks import Stretch, encoded
from spanscore.trace.privacy.patterns import compiled

LONGEST_KEY = 200  # of what is remembered, and looked at around a word

_SPACING = re.compile(r"[ _-]+")
_LETTER = rb"[\w.\x80-\xff-]"
_BACKWARDS_TO_START = re.compile(_LETTER + b"*")
_TO_VALUE = re.compile(rb"""(%b{0,200}+)(["'`*\]]{0,3})[ \t]*+(=>|:=|[:=>]|)\s*+""" % _LETTER)
_ELEMENT = re.compile(rb"[^<]*+(?=</)")
_QUOTED = re.compile(
    rb"""[bur]?(?:"((?:[^"\\]++|\\.)*+)|'((?:[^'\\]++|\\.)*+)|`([^`]*+))""", re.DOTALL
)
_BRACKET_OR_STRING = re.compile(
    rb"""([\[{(])|([\]})])|"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""", re.DOTALL
)
_LINE = re.compile(rb'(?:[^\r\n"\\]++|\\[^nr"])*+')  # which may itself be inside a JSON string
_WORD = re.compile(rb"""(?i:(?:bearer|basic) )?(?:[^\s"'\\&,;)}]++|\\[^nr"])*+""")


class Keys:
    """A rule names whole parts of a dotted path. Case, `_`, `-` and spaces do not count."""

    def __init__(self, written: Sequence[str]) -> None:
        rules = [loosened(rule).strip(".") for rule in written]
        for rule, as_written in zip(rules, written, strict=True):
            if not rule.strip("*.") or "," in rule:
                raise SpanscoreError(
                    f"--redact-key {as_written!r} is not one key's name. Give the flag once for"
                    " each key; to keep no text at all, use --no-content."
                )
        globs = (".*".join(map(re2.escape, rule.split("*"))) for rule in rules)
        self._path = compiled(rf"(?s)(?:^|\.)(?:{'|'.join(globs)})(?:\.|$)") if rules else None
        # A text with none of these in it has none of the keys.
        self.signs = list(dict.fromkeys(map(_sign, rules)))
        self._sign = compiled("|".join(self.signs))
        self._remembered = lru_cache(4096)(self._cover)

    def cover(self, path: str) -> bool:
        if self._path is None:
            return False
        return self._remembered(path) if len(path) <= LONGEST_KEY else self._cover(path)

    def find(self, text: bytes) -> Iterator[Stretch]:
        """The values in `key: v`, `key=v`, `--key v`, `<key>v</key>` and broken JSON or Python."""
        done = 0
        for sign in self._sign.finditer(text) if self._path else ():
            if sign.start() < done or not (rest := _TO_VALUE.match(text, sign.end())):
                continue
            before = text[max(0, sign.start() - LONGEST_KEY) : sign.start()]
            start = sign.start() - _end(_BACKWARDS_TO_START, before[::-1], 0)
            key = text[start : rest.end(1)].decode(errors="replace")
            if self.cover(key) and (value := _labelled(text, start, rest)):
                yield value
                done = value[1]

    def _cover(self, path: str) -> bool:
        return bool(self._path and self._path.search(encoded(loosened(path))))


def loosened(key: str) -> str:
    return _SPACING.sub("", key.strip()).lower()


def _sign(rule: str) -> str:
    """Its last word. What comes before may be the key of a map further out."""
    word = list(filter(None, re.split(r"[.*]", rule)))[-1]
    return f"(?i:{'[ _-]*'.join(map(re2.escape, word))})"


def _labelled(text: bytes, key_start: int, rest: re.Match[bytes]) -> Stretch | None:
    """The value after a key, if what stands between them makes it one."""
    _, closing, separator = rest.groups()
    if separator == b">":
        element = text.endswith(b"<", 0, key_start) and _ELEMENT.match(text, rest.end())
        return element.span() if element else None
    if not separator and (closing or not text.startswith(b"--", key_start)):
        return None
    is_header = separator == b":" and closing not in (b'"', b"'")
    return _value(text, rest.end(), _LINE if is_header else _WORD)


def _value(text: bytes, start: int, bare: re.Pattern[bytes]) -> Stretch:
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if text.startswith((b'\\"', b"\\'", b"\\\\"), start):  # the next reading has it unescaped
        return start, start
    if not text.startswith((b"{", b"[", b"("), start):
        return start, _end(bare, text, start)
    depth = 0
    for found in _BRACKET_OR_STRING.finditer(text, start):
        depth += bool(found[1]) - bool(found[2])
        if not depth:
            return start, found.end()
    return start, len(text)


def _end(run: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = run.match(text, start)
    return found.end() if found else start
