"""A pack's text: a built-in's by its name, or else a file's."""

import json
from importlib.resources import files
from pathlib import Path

from spanscore.errors import PackError
from spanscore.evals.packs.document import MAX_BYTES, TOO_LARGE
from spanscore.evals.wording import suggestion


def builtin_packs() -> list[str]:
    names = (file.name for file in files("spanscore_data").joinpath("packs").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def read_pack(source: str | Path) -> str:
    if isinstance(source, str):
        return files("spanscore_data").joinpath(f"packs/{source}.yaml").read_text(encoding="utf-8")
    path = source
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        # By name alone: with their folder, all its files would look alike.
        beside = sorted(file.name for file in path.parent.glob("*.y*ml"))
        hint = suggestion(path.name, [*builtin_packs(), *beside])
        raise PackError(f"{path}: no such file or built-in pack{hint}") from None
    except OSError as error:
        raise PackError(f"{path}: cannot be read as a pack: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise PackError(f"{path}:1: {TOO_LARGE}")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PackError(f"{path}:{line}: this is not UTF-8 text; save the pack as UTF-8") from None
