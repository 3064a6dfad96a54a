"""What a pack may not do when its author is not trusted with this machine, as in a browser.

It has no folder, so it can name no file and no Python. Its templates, SQL and schemas reach nothing
outside them in any pack. What is left to refuse is here, with the SQL that a member may not write.
"""

import re
from collections.abc import Iterator
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.models import default_models
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.packs.source import NO_SQL
from spanscore.llm.calls import Model
from spanscore.llm.known_providers import KNOWN
from spanscore.llm.routes import route_of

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
_MODEL_BLOCKS: tuple[Place, ...] = (
    ("judge",),
    ("target", "model"),
    ("generation", "data_generator_llm"),
    ("generation", "prompt_generator_llm"),
)
# Some providers take an address or a path from a model's name.
_PLAIN_MODEL = re.compile(r"\w[\w.@+-]*(?:/[\w@][\w.@+-]*)*(?::[\w.-]+)?", re.ASCII)
_LONGEST_BARE_NAME = 64  # litellm takes a longer one for a deployment on Replicate
_HOW_TO_NAME = f"Name it like openai/gpt-4o-mini, from one of {', '.join(sorted(KNOWN))}."


def confine(document: Document) -> None:
    """Raises PackError, before anything that the pack names has been looked for."""
    for place, deed in _REFUSED.items():
        if _at(document.data, place) is not None:
            refuse_deed(document, place, deed)
    if str(_at(document.data, ("ingestion", "type"))).strip() in _INGESTERS_WITH_PATHS:
        refuse_deed(document, ("ingestion", "type"), "run Python or read a folder")
    document.finish()


def confine_models(document: Document) -> None:
    """Once Lake Merritt's keys are translated, since a name may be put together from two."""
    stages = document.data.get("pipeline")
    positions = range(len(stages) if isinstance(stages, list) else 0)
    for place in (*_MODEL_BLOCKS, *(("pipeline", position, "judge") for position in positions)):
        if _at(document.data, (*place, "api_base")) is not None:
            refuse_deed(document, (*place, "api_base"), "send data to an address")
        if _at(document.data, (*place, "api_key")) is not None:  # it may be to another's account
            document.problem((*place, "api_key"), "take the key out, and type it in under Settings")
        for at, name in _names(_at(document.data, place), place):
            if not _is_plain(name):
                document.problem(at, f"a pack from the browser cannot use {name!r}. {_HOW_TO_NAME}")


def refuse_sql(document: Document, spec: PackSpec) -> None:
    """For all but its scorers' SQL, which is refused as each scorer is found."""
    written: dict[Place, object] = {
        ("select", "where"): spec.select.where,
        ("gate", "sql"): spec.gate.sql,
        **{("alerts", place, "sql"): rule.sql for place, rule in enumerate(spec.alerts)},
    }
    for place in filter(written.get, written):
        document.problem(place, f"{place[-1]}: {NO_SQL}")


def check_model(name: str) -> None:
    """For a model that is named in the browser, outside a pack. The server's defaults will do."""
    if not _is_plain(name) and name.strip() not in default_models().values():
        raise PackError(f"{name!r} cannot be used here. {_HOW_TO_NAME}")


def refuse_deed(document: Document, place: Place, deed: str) -> None:
    document.problem(place, f"{place[-1]}: a pack from the browser cannot {deed}. {MEND}")


def _is_plain(name: str) -> bool:
    if not _PLAIN_MODEL.fullmatch(name := name.strip()):
        return False
    if "/" not in name:
        return len(name) <= _LONGEST_BARE_NAME
    route = route_of(Model(name))
    return route.provider in KNOWN and (KNOWN[route.provider].nested or "/" not in route.name)


def _names(block: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(block, str) and block.strip():
        yield place, block
    elif isinstance(block, list):
        yield from ((place, name) for name in block if isinstance(name, str))
    elif isinstance(block, dict):
        for key in ("model", "embedding_model"):
            yield from _names(block.get(key), (*place, key))


def _at(value: Any, place: Place) -> Any:
    for part in place:
        holder = dict(enumerate(value)) if isinstance(value, list) else value
        value = holder.get(part) if isinstance(holder, dict) else None
    return value
