"""Packs: YAML files that say what to score and how."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from spanscore.errors import PackError
from spanscore.evals.packs.compiler import parse_pack
from spanscore.evals.packs.document import OPTION
from spanscore.evals.packs.finding import builtin_packs, read_pack
from spanscore.evals.packs.pack import Pack, Stage
from spanscore.evals.packs.source import NO_OVERRIDES, Overrides, PackSource

__all__ = [
    "Overrides",
    "Pack",
    "PackSource",
    "Stage",
    "builtin_packs",
    "load_pack",
    "parse_pack",
    "scorers_pack",
    "typed_pack",
]


def load_pack(source: str | Path, overrides: Overrides = NO_OVERRIDES) -> Pack:
    """A built-in pack by its name, or else the pack in a file. Raises PackError."""
    if source in builtin_packs():
        return parse_pack(read_pack(source), None, overrides)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises for an unknown user)
    return parse_pack(read_pack(path), path, overrides)


def scorers_pack(names: Iterable[str], overrides: Overrides) -> Pack:
    """A stage for each of these scorers, with its defaults."""
    stages = [
        {"name": f"{name.rpartition(':')[2]}_stage", "scorer": name}
        for name in dict.fromkeys(names)
    ]
    return parse_pack(json.dumps({"name": "scorers", "pipeline": stages}), Path(OPTION), overrides)


def typed_pack(text: str, overrides: Overrides) -> Pack:
    """One that is in no file, and is stored as it is. If trusted, it starts at this folder."""
    pack = parse_pack(text, None if overrides.confined else Path("<pack>"), overrides)
    if pack.text != text:
        raise PackError(
            "<pack>:1: take the key or password out, and type it in under Settings; write a "
            "webhook as ${VARIABLE}"
        )
    return pack
