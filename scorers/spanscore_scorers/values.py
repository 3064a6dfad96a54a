"""Comparing JSON values, where `true` is not `1` and `1` is `1.0`."""

import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from spanscore_scorers.wording import shown

Path = tuple[str, ...]

_REDACTED = re.compile(r"\[REDACTED\]|anon-[0-9a-f]{16}")


def is_redacted(value: Any) -> bool:
    """Whether any part of it was taken out for privacy."""
    return bool(_REDACTED.search(str(value)))


def frozen(value: Any) -> Hashable:
    """A form that can be hashed, and that is equal where the values are."""
    if isinstance(value, bool):
        return bool, value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return frozenset((str(key), frozen(member)) for key, member in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return str(value)


def may_be(wanted: Any, got: Any, *, partial: bool) -> bool:
    """Whether they agree in every part that was not redacted."""
    if isinstance(wanted, Mapping) and isinstance(got, Mapping):
        members = {str(key): member for key, member in wanted.items()}
        return (partial or len(members) == len(got)) and all(
            key in got and may_be(member, got[key], partial=partial)
            for key, member in members.items()
        )
    return is_redacted(wanted) or is_redacted(got) or frozen(wanted) == frozen(got)


def facts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Hashable]]:
    """What stands at each path through objects. A part of a value has some of the same facts."""
    if isinstance(value, Mapping):
        yield path, Mapping
        for key, member in value.items():
            yield from facts(member, (*path, str(key)))
    else:
        yield path, frozen(value)


def differences(wanted: Any, got: Any, *, partial: bool, path: Path = ()) -> Iterator[str]:
    """In words. With `partial`, the objects in `got` may have more keys."""
    if not (isinstance(wanted, Mapping) and isinstance(got, Mapping)):
        if frozen(wanted) != frozen(got):
            subject = f"{'.'.join(path)} is" if path else "the arguments are"
            yield f"{subject} {shown(got)}, not {shown(wanted)}"
        return
    wanted = {str(key): member for key, member in wanted.items()}
    for key, member in wanted.items():
        if key in got:
            yield from differences(member, got[key], partial=partial, path=(*path, key))
        else:
            yield f"{'.'.join((*path, key))} is missing"
    if not partial:
        yield from (
            f"{'.'.join((*path, key))} was not expected" for key in got if key not in wanted
        )
