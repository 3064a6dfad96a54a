"""Packs on their way to a machine that has none of their files, and their arrival there."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spanscore.errors import PackError
from spanscore.evals.packs import Pack, PackSource, parse_pack
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.keys import LOGIN, keys_in, with_keys_replaced
from spanscore.evals.packs.models import default_models
from spanscore.evals.packs.target_code import imported_by
from spanscore.evals.supervision.inside import Inside, Task

# Given the packs, it returns what answers a task.
Ready = Callable[[Inside, list[Pack]], Callable[[Task], Any]]

_STAND_IN = "https://withheld"  # which passes for a key and for a webhook
_KEYS_OF_PACKS = {"pipeline", "extends", "judges"}


class _Packed(NamedTuple):
    source: PackSource
    fingerprint: str
    versions: list[str]  # of its stages' scorers


class Shipment(NamedTuple):
    packs: list[_Packed]
    models: Mapping[str, str | None]  # the defaults that they were loaded with
    ready: Ready

    @classmethod
    def of(cls, packs: Sequence[Pack], ready: Ready) -> "Shipment":
        packed = [_Packed(_without_keys(pack), pack.fingerprint, _versions(pack)) for pack in packs]
        return cls(packed, default_models(), ready)


def neighbours(packs: Sequence[Pack]) -> list[dict[str, bytes]]:
    """For each folder with a scorer's file, the modules that are imported from it."""
    folders: dict[Path, dict[str, bytes]] = {}
    for files in (pack.source.files for pack in packs):
        for file in (file for file in files if file.suffix == ".py"):
            folder = Path(os.path.normpath(file.parent))
            found = folders.setdefault(folder, {})
            _add_imports(found, folder, folder / file.name, files.load(file, Path.read_bytes))
    return list(folders.values())


def prepare(inside: Inside, setup: tuple[bytes, list[str]]) -> Callable[[Task], bytes]:
    """Tasks and answers stay pickled outside this process, so the worker only passes them on."""
    pickled, folders = setup
    shipment: Shipment = pickle.loads(pickled)
    sys.path += folders
    os.environ.update({name: model or "" for name, model in shipment.models.items()})
    answer = shipment.ready(inside, list(map(_unpacked, shipment.packs)))
    return lambda task: pickle.dumps(answer(pickle.loads(task.work)))


def _unpacked(packed: _Packed) -> Pack:
    pack = parse_pack(*packed.source)
    for stage, version in zip(pack.stages, packed.versions, strict=True):
        if stage.scorer.version != version:
            raise PackError(f"Its {stage.scorer.name} is not of the version {version!r}.")
    return replace(pack, fingerprint=packed.fingerprint)


def _versions(pack: Pack) -> list[str]:
    return [stage.scorer.version for stage in pack.stages]


def _add_imports(found: dict[str, bytes], folder: Path, file: Path, source: bytes) -> None:
    with suppress(SyntaxError, ValueError):  # the worker tells of that, if it is ever imported
        for module in imported_by(file, source, [folder]):
            name = module.is_relative_to(folder) and module.relative_to(folder).as_posix()
            if name and name not in found:
                found[name] = module.read_bytes()
                _add_imports(found, folder, module, found[name])


def _without_keys(pack: Pack) -> PackSource:
    """Those of models, targets and webhooks. What a scorer is configured with, it needs."""
    needed = list(_texts([stage.definition for stage in pack.stages]))

    def is_spare(key: str) -> bool:
        return not any(key in text for text in needed)

    def hidden(text: str) -> str:
        if (data := _pack_in(text)) is None:
            return text
        text = with_keys_replaced(text, list(filter(is_spare, keys_in(data))), _STAND_IN)
        return LOGIN.sub(lambda login: "withheld" if is_spare(login[0]) else login[0], text)

    source = pack.source
    return source._replace(text=hidden(source.text), files=source.files.edited(hidden))


def _pack_in(text: str) -> dict[str, Any] | None:
    """None for a prompt or a schema, which stays as it is."""
    with suppress(PackError):
        data = Document(text, "").data
        if isinstance(data, dict) and data.keys() & _KEYS_OF_PACKS:
            return data
    return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(member)
    else:
        yield str(value)
