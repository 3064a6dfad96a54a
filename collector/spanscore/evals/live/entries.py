"""A server's packs, as they are listed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from spanscore.evals.live.following import Followed
from spanscore.evals.live.versions import Version
from spanscore.evals.packs import Pack, builtin_packs
from spanscore.evals.packs.finding import read_pack


class Entry(NamedTuple):
    name: str
    origin: Literal["file", "saved", "built-in"]
    text: str  # with no key in it
    on: bool = False
    live: Pack | None = None  # None too for one that is on, but cannot be loaded
    problem: str | None = None
    path: Path | None = None
    versions: Sequence[Version] = ()  # those saved under its name, even if a file has taken it


def listed(
    given: Sequence[Followed], saved: Mapping[str, Sequence[Version]], on: Sequence[Followed]
) -> dict[str, Entry]:
    """Where two have one name, a file comes before a saved pack, and that before a built-in."""
    found = {name: Entry(name, "built-in", read_pack(name)) for name in builtin_packs()}
    found |= {name: Entry(name, "saved", versions[-1].text) for name, versions in saved.items()}
    for one in given:
        if one.last and (path := one.last.source.path):
            found[one.name] = Entry(one.name, "file", one.last.text, problem=one.problem, path=path)
    for one in on:
        if entry := found.get(one.name):
            found[one.name] = entry._replace(on=True, live=one.pack, problem=one.problem)
    return {name: entry._replace(versions=saved.get(name, ())) for name, entry in found.items()}
