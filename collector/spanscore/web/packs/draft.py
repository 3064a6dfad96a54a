"""A pack's text as the fields of a form, and back. Keys that the form lacks stay as they are."""

from functools import partial
from typing import Any, NamedTuple

from starlette.datastructures import FormData

from spanscore.errors import PackError
from spanscore.evals.packs.document import Place
from spanscore.evals.packs.rewriting import as_typed, read_mapping, with_keys
from spanscore.web.stage_forms import read_stages, wants_text

LEVELS = {"trace": "Each trace", "span": "Each span", "session": "Each conversation"}

_SELECT = {"where", "level"}
_SHOWN = ("name", "version", "description", "select", "judge", "pipeline")


class Fields(NamedTuple):
    name: str
    description: str
    where: str
    level: str
    judge: str  # the models of a panel have commas between them
    stages: list[dict[str, Any]]
    others: list[str]  # the keys that only the YAML shows


def fields_of(text: str) -> Fields:
    """Raises PackError if the form could not hold it."""
    data = _read(text)
    select, stages = data.get("select") or {}, data.get("pipeline") or []
    judge = _judge(data)
    models = judge.get("model") or []
    if not (isinstance(stages, list) and all(isinstance(one, dict) for one in [select, *stages])):
        raise PackError("The form needs select to be a mapping, and pipeline a list of stages.")
    others = [key for key in data if key not in _SHOWN]
    return Fields(
        str(data.get("name") or "").strip(),
        str(data.get("description") or "").strip(),
        str(select.get("where") or "").strip(),
        str(select.get("level") or "trace").lower(),
        ", ".join(map(str, models)) if isinstance(models, list) else str(models),
        stages,
        others + [f"judge.{key}" for key in judge if key != "model"],
    )


def text_of(form: FormData) -> str:
    """The text that the form was made from, with what was changed in it."""
    text = typed(form, "text")
    if form.get("view") != "form":
        return text
    data, old = _read(text), fields_of(text)
    new = {name: typed(form, name).strip() for name in Fields._fields[:5]}
    changed = {name: value or None for name, value in new.items() if value != getattr(old, name)}
    changes: dict[str, Any] = {k: changed[k] for k in ("name", "description") if k in changed}
    if select := {key: value for key, value in changed.items() if key in _SELECT}:
        changes["select"] = _merged(data.get("select") or {}, select)
    if "judge" in changed:
        models = [name.strip() for name in new["judge"].split(",") if name.strip()]
        judge = _merged(_judge(data), {"model": models[0] if len(models) == 1 else models or None})
        changes["judge"] = models[0] if judge == {"model": new["judge"]} else judge
    if (stages := read_stages(form)) != old.stages:
        changes["pipeline"] = stages
    return with_keys(text, changes)


def typed(form: FormData, name: str) -> str:
    return str(form.get(name, "")).replace("\r\n", "\n")


def _read(text: str) -> dict[str, Any]:
    document = read_mapping(text)
    data: dict[str, Any] = as_typed(document, partial(_is_text, document.data))
    return data


def _is_text(data: dict[str, Any], place: Place) -> bool:
    match place:
        case ("name" | "description",) | ("select", _) | ("pipeline", _, "name"):
            return True
        case ("pipeline", position, "config", str(option), *_):
            return wants_text(str(data["pipeline"][position].get("scorer")), option)
    return False


def _judge(data: dict[str, Any]) -> dict[str, Any]:
    judge = data.get("judge")
    return judge if isinstance(judge, dict) else {"model": judge}


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any] | None:
    return {key: value for key, value in (old | new).items() if value is not None} or None
