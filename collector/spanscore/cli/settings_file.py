"""The file of settings, as text by key. What is said about it quotes no value."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.packs.document import MAX_BYTES, Document
from spanscore.evals.wording import suggestion

_WORDS = re.compile(r"[A-Za-z_ -]{1,40}")  # a key of another kind may be a secret that went astray
_SAYS_NOTHING = re.compile(r"\s*(---\s*)?(#.*)?")


class Entry(NamedTuple):
    key: str
    value: str | list[str] | None
    source: str


def read_entries(
    path: Path, keys: Collection[str], on_problem: Callable[[str], None]
) -> Iterator[Entry]:
    text = _read(path)
    if all(map(_SAYS_NOTHING.fullmatch, text.splitlines())):
        return
    document = _parse(text, path)
    seen: dict[str, int] = {}
    for written, value in document.data.items():
        key, line = written.lower().lstrip("-").replace("_", "-"), document.line((written,))
        source = f"{path}:{line}"
        if key not in keys:
            named = f" {written!r}{suggestion(key, keys)}" if _WORDS.fullmatch(written) else ""
            on_problem(f"{source}: unknown setting{named}")
        elif seen.setdefault(key, line) != line:
            on_problem(f"{source}: {key!r} is already set on line {seen[key]}")
        elif isinstance(value, list | dict):
            members = [document.spelling.get((written, at)) for at in range(len(value))]
            if None in members:
                on_problem(f"{source}: {key} takes text; put a value that holds ': ' in quotes")
            else:
                yield Entry(key, list(filter(None, members)), source)
        else:
            yield Entry(key, document.spelling.get((written,)), source)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SpanscoreError(f"{path}:1: a file of settings may be at most 1 MB")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise SpanscoreError(f"{path}: the settings cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpanscoreError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def _parse(text: str, path: Path) -> Document:
    try:
        document = Document(text, str(path))
        document.finish()
    except PackError as error:
        # YAML takes a secret that starts with ! or * for a tag or an alias, and names it.
        said = re.sub(r"(?<=YAML reads ).*(?= as a tag)", "the value", str(error))
        said = re.sub(r"\b(alias|anchor|handle) ['\"].*", r"\1; put the value in quotes", said)
        raise SpanscoreError(said.replace(" the pack passes ", " the file passes ")) from None
    if not isinstance(document.data, dict):
        raise SpanscoreError(f"{path}:1: write each setting on a line, such as 'retain: 30d'")
    return document
