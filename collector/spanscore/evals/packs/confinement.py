"""What a pack may not do when its author is not trusted with this machine, as in a browser.

It has no folder, so it can name no file and no Python. What is left to refuse is here.
"""

import re
from collections.abc import Iterator
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.packs.document import Document, Place
from spanscore.llm.routes import LOCAL

MEND = "Put the pack in a file, or start the server with --trust-browser-packs."

_REFUSED: dict[Place, str] = {
    ("target", "function"): "run Python",
    ("target", "command"): "run a command",
    ("target", "url"): "send data to an address",
    ("target", "headers"): "read the environment",
    ("reporting", "output_path"): "write a file",
    ("matrix",): "have a matrix",
}
_INGESTERS_WITH_PATHS = ("python", "bbq_path_file")
_OWN_TEXT = ("metadata", "replies", "settings", "schema", "output_schema", "expected")
# Some providers take an address, a region or a path from a model's name.
_PLAIN_MODEL = re.compile(r"\w[\w.@+-]*(?:/[\w@][\w.@+-]*)*(?::[\w.-]+)?")


def confine(document: Document) -> None:
    """Raises PackError, before anything that the pack names has been looked for."""
    for place, value in _keys(document.data, ()):
        if value is not None and (deed := _deed(place, value)):
            document.problem(place, f"{place[-1]}: a pack from the browser cannot {deed}. {MEND}")
    document.finish()


def check_model(name: str) -> None:
    """For a model that is named in the browser, outside a pack."""
    if not _is_plain(name):
        raise PackError(f"{name!r} cannot be used here. Name a model like openai/gpt-4o-mini.")


def _deed(place: Place, value: Any) -> str | None:
    if place in _REFUSED:
        return _REFUSED[place]
    if place == ("ingestion", "type") and str(value).strip() in _INGESTERS_WITH_PATHS:
        return "run Python or read a folder"
    if place[-1] == "api_base":
        return "send data to an address"
    names = value if isinstance(value, list) else [value]
    if _names_models(place) and not all(_is_plain(n) for n in names if isinstance(n, str)):
        return "name a model by an address or a folder"
    return None


def _names_models(place: Place) -> bool:
    key = str(place[-1])
    return key in ("model", "embedding_model", "provider", "judge") or key.endswith("_llm")


def _is_plain(model: str) -> bool:
    model = model.strip()
    return bool(_PLAIN_MODEL.fullmatch(model)) and model.partition("/")[0].lower() != LOCAL


def _keys(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, list):
        for position, member in enumerate(value):
            yield from _keys(member, (*place, position))
    elif isinstance(value, dict):
        for key, member in value.items():
            yield (*place, key), member
            if key not in _OWN_TEXT:
                yield from _keys(member, (*place, key))
