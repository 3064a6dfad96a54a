"""The texts on a page, in sections. Each has an address, so that a long one loads in parts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from markupsafe import Markup

from spanscore.trace.values import structure
from spanscore.web import formats
from spanscore.web.links import url
from spanscore.web.traces.markdown import rendered

MORE_CHARACTERS = 50_000

_ENTRIES_AT_ONCE = 100
_FIRST_CHARACTERS = 6000
_LONGEST_TO_INDENT = 200_000
_ONE_LINE = 72


@dataclass(frozen=True)
class Entry:
    """`said` is what a person or a model wrote, `data` is indented if JSON, `exact` is as sent."""

    title: str
    value: Any
    style: Literal["said", "data", "exact"] = "data"
    role: str = ""  # system, user, assistant, tool, call or error, for its colour
    note: str = ""
    absent: str = "Not in the telemetry."
    link: str = ""

    @cached_property
    def text(self) -> str | None:
        if self.value is None:
            return None
        text = formats.text(self.value)
        if self.style != "exact" and len(text) < _LONGEST_TO_INDENT and (data := structure(text)):
            return _indented(data)
        return text

    @property
    def beginning(self) -> str:
        return (self.text or "")[:_FIRST_CHARACTERS]

    @property
    def is_prose(self) -> bool:
        return self.style == "said" and self.text is self.value

    @property
    def markdown(self) -> Markup | None:
        text = self.text or ""
        fits = self.is_prose and self.role == "assistant" and len(text) <= _FIRST_CHARACTERS
        return rendered(text) if fits else None


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    entries: Sequence[Entry]
    folded: bool = False  # and not loaded until it is opened
    as_pairs: bool = False
    owner: Mapping[str, str | None] = field(default_factory=dict)  # the query that finds it again

    def batch(self, start: int) -> range:
        return range(start, min(start + _ENTRIES_AT_ONCE, len(self.entries)))

    def address(self, route: Literal["entries", "text"] = "entries", **place: int) -> str:
        return url("/traces/parts", route, **self.owner, section=self.key, **place)


def _indented(data: Any) -> str:
    """JSON, except that a value of several lines, such as code, is shown as those lines."""
    if isinstance(data, dict) and any(isinstance(v, str) and "\n" in v for v in data.values()):
        return "\n".join(
            f"{key}:\n" + "\n".join(f"  {line}" for line in value.split("\n"))
            if isinstance(value, str) and "\n" in value
            else f"{key}: {json.dumps(value, ensure_ascii=False, indent=2)}"
            for key, value in data.items()
        )
    line = json.dumps(data, ensure_ascii=False)
    return line if len(line) <= _ONE_LINE else json.dumps(data, ensure_ascii=False, indent=2)
