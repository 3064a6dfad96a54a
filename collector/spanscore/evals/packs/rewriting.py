"""Changing some keys of a pack's text, and leaving the rest as it was typed, comments and all."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.packs.yaml_text import AsTyped, as_yaml

_ORDER = list(PackSpec.model_fields)


def with_keys(text: str, changes: Mapping[str, Any]) -> str:
    """A key whose value is None is taken out. Raises PackError if the text is no mapping."""
    if not changes:
        return text
    document = read_mapping(text)
    with suppress(PackError):
        spliced = text
        for key, value in changes.items():
            spliced = _spliced(spliced, key, value)
        if Document(spliced, "").data == _changed(document.data, changes):
            return spliced
    # Flow style, or an anchor that went with its key: all of it is written anew.
    return as_yaml(_changed(_spelled(document), changes))


def read_mapping(text: str) -> Document:
    document = Document(text, "<pack>")
    document.finish()
    if not isinstance(document.data, dict):
        raise PackError("<pack>:1: a pack is a YAML mapping with a name and a pipeline")
    return document


def as_typed(document: Document, is_text: Callable[[Place], bool]) -> Any:
    """Its data, with `007` and `no` as text in the places where text is wanted."""

    def scalar(value: Any, place: Place) -> Any:
        return document.spelling[place] if value is not None and is_text(place) else value

    return _mapped(document.data, (), scalar)


def _spelled(document: Document) -> Any:
    """Its data, with scalars that are written out again just as they were typed."""

    def scalar(value: Any, place: Place) -> Any:
        return value if isinstance(value, str | None) else AsTyped(document.spelling[place])

    return _mapped(document.data, (), scalar)


def _mapped(value: Any, place: Place, scalar: Callable[[Any, Place], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(member, (*place, key), scalar) for key, member in value.items()}
    if isinstance(value, list):
        return [_mapped(member, (*place, n), scalar) for n, member in enumerate(value)]
    return scalar(value, place)


def _changed(data: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in {**data, **changes}.items() if v is not None or k not in changes}


def _spliced(text: str, key: str, value: Any) -> str:
    document, lines = read_mapping(text), f"{text.removesuffix(chr(10))}\n".splitlines(True)
    starts = {name: document.line((name,)) - 1 for name in document.data}
    if key in starts:
        start = starts[key]
        end = min((line for line in starts.values() if line > start), default=len(lines))
        while end > start + 1 and (not lines[end - 1].strip() or lines[end - 1].startswith("#")):
            end -= 1  # these belong to the next key
    else:
        earlier = [starts[name] for name in _ORDER[: _ORDER.index(key)] if name in starts]
        after = max(earlier, default=-1)
        start = min((line for line in starts.values() if line > after), default=len(lines))
        while start and (not lines[start - 1].strip() or lines[start - 1].startswith("#")):
            start -= 1
        end = start
    lines[start:end] = [] if value is None else [as_yaml({key: value})]
    return "".join(lines)
