"""A pack's stages as form fields, which are made from each scorer's schema, and read back."""

import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import yaml
from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from spanscore.errors import PackError
from spanscore.evals.item_sql import Sql
from spanscore.evals.packs.document import Document
from spanscore.evals.registry import installed, installed_scorers
from spanscore.evals.scorer import Scorer
from spanscore.web.access.visitor import is_admin
from spanscore.web.workbench import Workbench

Kind = Literal["switch", "choice", "number", "text", "lines", "yaml"]

_KINDS: dict[str, Kind] = {"boolean": "switch", "integer": "number", "number": "number"}
_FITS: dict[Kind, tuple[type, ...]] = {
    "switch": (bool,),
    "number": (int, float),
    "text": (str,),
    "choice": (str,),
}
_SHOWN_AT_FIRST = 2


class Field(NamedTuple):
    name: str  # in the form: stage.TOKEN.KIND.OPTION
    option: str
    kind: Kind
    value: str
    default: str
    choices: list[str]
    folded: bool


class StageForm(NamedTuple):
    prefix: str
    name: str
    scorer: str
    about: str
    fields: list[Field]
    rest: str  # its other keys, as JSON, which the form carries through unchanged
    given: str  # its config as it was, so that a field that is left alone changes nothing
    problems: Sequence[str] = ()


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()

    @pages.get("/stage-form")
    def new_stage(scorer: str) -> Response:
        name = installed(scorer, "scorer").name.replace("_", "-")
        return bench.page("stage.html", stage=_form({"name": name, "scorer": scorer}))

    return pages


def stage_editor(stages: list[dict[str, Any]]) -> dict[str, Any]:
    """What the `editor` macro of stages.html takes."""
    groups: dict[str, dict[str, str]] = {"Checks": {}, "Judged by a model": {}}
    for scorer in sorted(installed_scorers(), key=lambda scorer: scorer.name):
        if Sql in scorer.handed_in.values() and not is_admin():
            continue
        groups["Judged by a model" if scorer.is_async else "Checks"][scorer.name] = _about(scorer)
    return {"stages": list(map(_form, stages)), "scorers": groups}


def read_stages(form: FormData) -> list[dict[str, Any]]:
    """A value that cannot be read stays text, for the pack's own checks to speak of."""
    stages = []
    for prefix in map(str, form.getlist("stage")):
        scorer, config = str(form.get(f"{prefix}.scorer", "")), {}
        options, given = _options(scorer), _mapping(form.get(f"{prefix}.given"))
        for name in (name for name in form if name.startswith(f"{prefix}.config.")):
            kind, _, option = name.removeprefix(f"{prefix}.config.").partition(".")
            text, default = _unix(str(form[name])), options.get(option, {}).get("default")
            value = _read(kind, text)
            if option in given and text == _unix(_written(given[option], kind)):
                config[option] = given[option]
            elif option in given and kind in ("switch", "choice") and default is not None:
                config[option] = default if value is None else value  # it may hide an inherited one
            elif value is not None and (kind != "switch" or value != default):
                config[option] = value
        named = {"name": str(form.get(f"{prefix}.name", "")).strip(), "scorer": scorer}
        own = {key: value for key, value in (named | {"config": config}).items() if value}
        stages.append(own | _mapping(form.get(f"{prefix}.rest")))
    return stages


def wants_text(scorer: str, option: str) -> bool:
    return _kind(_widest(_options(scorer).get(option, {}))) in ("text", "lines", "choice")


def _form(stage: Mapping[str, Any]) -> StageForm:
    prefix, scorer = f"stage-{secrets.token_hex(4)}", str(stage.get("scorer") or "")
    rest = {key: value for key, value in stage.items() if key not in ("name", "scorer")}
    config = rest.pop("config") if isinstance(rest.get("config"), dict) else {}
    options = _options(scorer)
    options = options | {key: {} for key in config if key not in options}
    fields = [
        _field(prefix, option, schema, config.get(option), folded=place >= _SHOWN_AT_FIRST)
        for place, (option, schema) in enumerate(options.items())
    ]
    about = _about(found) if (found := _installed(scorer)) else ""
    name = str(stage.get("name") or "")
    return StageForm(prefix, name, scorer, about, fields, json.dumps(rest), json.dumps(config))


def _field(prefix: str, option: str, schema: dict[str, Any], value: Any, *, folded: bool) -> Field:
    form = _widest(schema)
    kind, choices, default = _kind(form), form.get("enum", []), schema.get("default")
    if value is not None and not _fits(value, kind, choices):
        kind = "lines" if kind == "lines" and _fits([value], kind, []) else "yaml"
    if kind == "switch" and default is None:
        kind = "yaml"
    shown = _written(default if value is None and kind == "switch" else value, kind)
    name, usual = f"{prefix}.config.{kind}.{option}", _written(default, kind)
    return Field(
        name, option, kind, shown, usual if default != [] else "", choices, folded and value is None
    )


def _widest(schema: dict[str, Any]) -> dict[str, Any]:
    return [{}, *(one for one in schema.get("anyOf", [schema]) if one.get("type") != "null")][-1]


def _kind(schema: dict[str, Any]) -> Kind:
    if schema.get("type") == "string":
        return "choice" if "enum" in schema else "text"
    if schema.get("items", {}).get("type") == "string":
        return "lines"
    return _KINDS.get(str(schema.get("type")), "yaml")


def _fits(value: Any, kind: Kind, choices: list[str]) -> bool:
    """Whether it would come back from such a field as it went in."""
    if kind == "lines":
        return isinstance(value, list) and _read(kind, _written(value, kind)) == value
    if value == "" or (kind == "choice" and value not in choices):
        return False
    return kind == "yaml" or type(value) in _FITS[kind]


def _written(value: Any, kind: str) -> str:
    if value is None or (isinstance(value, str) and kind != "yaml"):
        return value or ""
    if kind == "lines" and isinstance(value, list):
        return "\n".join(map(str, value))
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return text.removesuffix("...\n").strip()


def _read(kind: str, text: str) -> Any:
    if not text.strip():
        return None
    if kind == "lines":
        return [line.strip() for line in text.split("\n") if line.strip()]
    if kind not in ("text", "choice"):
        with suppress(PackError):
            return Document(text, "").data
    return text


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _mapping(carried: object) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(str(carried)), dict):
            return value
    return {}


def _installed(name: str) -> Scorer | None:
    try:
        return installed(name, "scorer")
    except PackError:
        return None


@lru_cache(256)
def _options(name: str) -> dict[str, dict[str, Any]]:
    scorer = _installed(name)
    return scorer.config_model.model_json_schema()["properties"] if scorer else {}


def _about(scorer: Scorer) -> str:
    return (scorer.function.__doc__ or "").strip().partition("\n")[0].replace("`", "")
