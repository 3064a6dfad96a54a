"""The packs that are saved in a store, each with all its versions."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from spanscore.errors import PackError
from spanscore.evals.packs import Pack
from spanscore.evals.packs.rewriting import with_keys
from spanscore.store.api import Store
from spanscore.store.saved import Shelf

LONGEST_NAME = 100


@dataclass(frozen=True)
class Version:
    version: str
    text: str
    saved_at: datetime


def saved_packs(store: Store) -> Shelf[list[Version]]:
    """By name, with the newest version last."""
    return Shelf(store, "pack", list[Version])


def with_version(versions: list[Version], pack: Pack) -> list[Version]:
    """Scores go by a pack's `version`, so one that is taken is counted on from the newest."""
    if len(pack.name) > LONGEST_NAME or not pack.name.isprintable() or not pack.name.strip("."):
        raise PackError(f"Give the pack a name of one line, in up to {LONGEST_NAME} characters.")
    if versions and versions[-1].text == pack.text:
        return versions
    version, text = pack.version, pack.text
    if version in (taken := {one.version for one in versions}):
        version = versions[-1].version
        while version in taken:
            version = _next(version)
        text = with_keys(text, {"version": version})
    return [*versions, Version(version, text, datetime.now(UTC))]


def _next(version: str) -> str:
    found = re.search(r"[0-9]{1,18}$", version)
    return f"{version[: found.start()]}{int(found[0]) + 1}" if found else f"{version}.1"
