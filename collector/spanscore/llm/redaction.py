"""Keeps keys, and what privacy rules name, out of whatever is shown or stored."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from spanscore.trace.privacy import NO_RULES, Privacy

_HIDDEN = "[hidden]"
_SECRET_VARIABLES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
_SHORTEST_KEY = 12  # a shorter one may be an ordinary word, such as "ollama"
_IN_ADDRESS = re.compile(r"//(?:[^/:]*:)?([^/]*)@|[?&][^=&]*=([^&#]*)")
# Providers also echo keys with the middle starred out, and in encodings of their own.
_KEY_LIKE = re.compile(
    r"\b(?:sk-|gsk_|AIza)[\w*.-]{4,}|[\w-]{1,20}\*{3,}[\w-]*|\b(?:Bearer|Basic) [\w+/=.-]{8,}"
    r"|(?<=://)[^/\s]+(?=@)"
)


class Redactor:
    def __init__(
        self, secrets: Iterable[str | None], address: str | None, privacy: Privacy = NO_RULES
    ) -> None:
        self._privacy = privacy
        given = [*secrets, *map("".join, _IN_ADDRESS.findall(address or ""))]
        given += [text for name, text in os.environ.items() if name.endswith(_SECRET_VARIABLES)]
        keys = {form(key.strip()) for key in given if key for form in (str, quote, unquote)}
        self._keys = sorted(keys, key=len, reverse=True)

    def content(self, text: str) -> str:
        """A prompt or a reply, which must otherwise stay as it is."""
        return self._hide(text, _SHORTEST_KEY)

    def error(self, text: str) -> str:
        """What a provider said, where it is better to hide too much."""
        return _KEY_LIKE.sub(_HIDDEN, self._hide(text, 4))

    def _hide(self, text: str, shortest: int) -> str:
        for key in self._keys:
            if len(key) >= shortest:
                text = text.replace(key, _HIDDEN)
        return str(self._privacy.redact(text))
