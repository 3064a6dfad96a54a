"""Taking secrets out of JSON values, and out of the JSON and the prose that their texts hold."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, count, pairwise
from typing import Any

import re2

from spanscore.errors import SpanscoreError
from spanscore.trace.lossy import literal
from spanscore.trace.privacy.aliases import with_aliases
from spanscore.trace.privacy.escapes import readings, texts_of_readings
from spanscore.trace.privacy.keys import LONGEST_KEY, loosened
from spanscore.trace.privacy.marks import REDACTED, Stretch, blanked, encoded, is_mark, pseudonym
from spanscore.trace.privacy.patterns import Patterns, compiled
from spanscore.trace.values import label, parsed, to_json, unquoted

_MAX_DEPTH = 200  # what lies deeper goes, unread
_MAX_ROUNDS = 8  # to take one secret out can make another match

# Keys whose values join records to each other. One mark for all would join every user's.
_IDS = re.compile(
    r"(?:session|thread|conversation|chat|user|call|use|response)\.?id$|trace\.(?:session|user)$"
    r"|(?:^|\.)id$"
)
_NAMING_KEYS = ("name", "key")  # as in {"name": "Authorization", "value": "..."}


class Redaction:
    def __init__(self, keys: Sequence[str], patterns: Sequence[str], salt: str) -> None:
        self._keys, self._patterns, self._salt = with_aliases(keys), Patterns(patterns), salt
        signs = (f"(?:{sign})" for sign in (*self._keys.signs, *self._patterns.signs))
        try:
            self._search = compiled("|".join(signs)).search
        except re2.error:
            raise SpanscoreError("The --redact-pattern rules are too large together.") from None
        self._short_prose = lru_cache(4096)(self._prose)  # keys and names come again and again

    def may_apply(self, text: str) -> bool:
        """Whether any rule could bear on any part of this, however deep in JSON."""
        return any(map(self._search, texts_of_readings(encoded(text))))

    def value(self, value: Any, path: str = "", depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            return REDACTED
        if self._keys.cover(path):
            return self._hidden(value, path)
        if isinstance(value, Mapping):
            return self._members(value, path[-LONGEST_KEY:], depth + 1)
        if isinstance(value, list | tuple):
            return [self._element(one, path, depth + 1) for one in value]
        if isinstance(value, str):
            kept = self._text(value, path, depth)
            return self._hidden(value, path) if kept != value and _is_id(path) else kept
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        is_secret = is_number and self._patterns.match_number(value)
        return self._hidden(value, path) if is_secret else value

    def identifier(self, id_: str, path: str) -> str:
        return id_ if self.value(id_, path) == id_ else pseudonym(id_, self._salt)

    def chunks(self, pieces: Sequence[str]) -> list[str]:
        """Pieces of one text, less the secrets that run from one into the next."""
        parts = list(map(encoded, pieces))
        secrets = sorted(self._patterns.find(b"".join(parts)), reverse=True)
        kept = []
        bounds = pairwise(accumulate(map(len, parts), initial=0))
        for part, (start, end) in zip(parts, bounds, strict=True):
            own = []
            while secrets and secrets[-1][0] < end:
                own.append(secrets.pop())
            if runs_on := [last for _, last in own if last > end]:
                secrets.append((start, max(runs_on)))
            crossing = [(a - start, b - start) for a, b in own if a < start or b > end]
            within = [(max(a, 0), min(b, len(part))) for a, b in crossing]
            kept.append(blanked(part, within).decode(errors="replace"))
        return kept

    def _hidden(self, value: Any, path: str) -> Any:
        if value is None or value == "" or (isinstance(value, str) and is_mark(value)):
            return value
        if _is_id(path) and (id_ := label(unquoted(value))):
            return pseudonym(id_, self._salt)
        # A tool's schema has the key too, and has to stay a schema.
        in_schema = isinstance(value, Mapping) and path.split(".")[-2:-1] == ["properties"]
        return {} if in_schema else REDACTED

    def _members(self, members: Mapping[Any, Any], path: str, depth: int) -> dict[Any, Any]:
        kept: dict[Any, Any] = {}
        numbers = count(2)
        for key, value in members.items():
            name = str(key)
            place = f"{path}.{name}" if path else name
            if self._patterns.match_member(name, value) or (
                name == "value" and any(self._names_secret(members.get(k)) for k in _NAMING_KEYS)
            ):
                value = self._hidden(value, place)
            if (shown := self._plain(name)) != name:
                key = shown
                while key in kept or key in members:
                    key = f"{shown} {next(numbers)}"
            kept[key] = self.value(value, place, depth)
        return kept

    def _element(self, element: Any, path: str, depth: int) -> Any:
        is_pair = isinstance(element, list | tuple) and len(element) == 2
        if is_pair and self._names_secret(element[0]):  # as in a list of headers
            element = [element[0], self._hidden(element[1], element[0])]
        return self.value(element, path, depth)

    def _names_secret(self, name: object) -> bool:
        return isinstance(name, str) and self._keys.cover(name)

    def _text(self, text: str, path: str, depth: int) -> str:
        start = text.lstrip()[:1]
        if start not in ("{", "[", '"'):
            return self._plain(text)
        if not self.may_apply(text):
            return text
        if (inside := parsed(text)) is not text:
            kept = self.value(inside, path, depth + 1)
            return text if kept == inside and not _repeats_a_key(text) else to_json(kept)
        if start != '"' and "'" in text and (inside := literal(text)) is not None:
            kept = self.value(inside, path, depth + 1)
            return self._prose(text) if kept == inside else repr(kept)
        return self._prose(text)

    def _plain(self, text: str) -> str:
        return self._short_prose(text) if len(text) <= LONGEST_KEY else self._prose(text)

    def _prose(self, text: str) -> str:
        if not self.may_apply(text):
            return text
        original = kept = encoded(text)
        for _ in range(_MAX_ROUNDS):
            before, kept = kept, blanked(kept, self._secrets(kept))
            if kept == before:
                return text if kept == original else kept.decode(errors="replace")
        return REDACTED

    def _secrets(self, text: bytes) -> Iterator[Stretch]:
        for reading in readings(text):
            for finder in (self._patterns, self._keys):
                yield from map(reading.as_written, finder.find(reading.text))


def _is_id(path: str) -> bool:
    return bool(_IDS.search(loosened(path[-LONGEST_KEY:])))


def _repeats_a_key(document: str) -> bool:
    """A parser keeps the last value of such a key, so the others have not been looked at."""
    repeated = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeated.append(len(dict(pairs)) < len(pairs))

    json.loads(document.strip(), object_pairs_hook=note, strict=False)
    return any(repeated)
