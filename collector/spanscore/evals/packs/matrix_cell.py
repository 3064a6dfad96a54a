"""Writing a cell's choices into its pack. Each value keeps its line, so a mistake is told there."""

from typing import Any

from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.matrix_axes import SCORING_KEYS, Choice
from spanscore.evals.packs.schema import ModelSpec
from spanscore.evals.wording import suggestion


def set_value(document: Document, choice: Choice, at: Place) -> None:
    if (holder := _holder(document, at)) is not None:
        holder[at[-1]] = choice.value
        _move(document, choice, at)


def set_model(document: Document, choice: Choice, at: Place) -> None:
    """The other settings stay, but an address and a key only with their own provider."""
    if (holder := _holder(document, at)) is None:
        return
    old = holder.get(at[-1])
    if isinstance(old, str):
        holder[at[-1]] = old = {"model": old}
    if not isinstance(old, dict) or isinstance(choice.value, list):
        set_value(document, choice, at)
        return
    named = not isinstance(choice.value, dict)
    before, after = (
        _first(old.get("model")),
        _first(choice.value if named else choice.value.get("model")),
    )
    if before and after:
        kept = ModelSpec().model_copy(update=old | {"model": [before]}).for_model(after)
        old |= {key: getattr(kept, key) for key in ("api_base", "api_key") if key in old}
    if named:
        set_value(document, choice, (*at, "model"))
    else:
        _merge(document, choice, at)


def change_scoring(document: Document, choice: Choice, order: list[int] | None) -> None:
    if not isinstance(choice.value, dict):
        document.problem(choice.place, f"a scoring is a mapping of {', '.join(SCORING_KEYS)}")
        return
    stages = document.data.get("pipeline")
    if not (isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages)):
        return
    names = _names(stages)
    parts = {key: part for key, part in _members(choice) if part.value is not None}
    for key in parts.keys() - set(SCORING_KEYS):
        problem = f"a scoring cannot change {key!r}{suggestion(str(key), SCORING_KEYS)}"
        document.problem(parts[key].place, problem)
    if judge := parts.get("judge"):
        set_model(document, judge, ("judge",))
    for stage in _entries(parts.get("without")):
        _drop_stage(document, stage, order)
    for stage in _entries(parts.get("pipeline")):
        _change_stage(document, stage, order)
    if order is None and document.data.get("extends") and _names(stages) != names:
        document.problem(choice.place, "with extends, a scoring cannot add or drop a stage")
        document.finish()


def _change_stage(document: Document, change: Choice, order: list[int] | None) -> None:
    stages = document.data["pipeline"]
    if not (isinstance(change.value, dict) and change.value.get("name") is not None):
        document.problem(change.place, "each stage of a scoring needs the name of what it changes")
        return
    name, names = str(change.value["name"]), _names(stages)
    if name in names:
        position = names.index(name)
        stage = stages[position]
        if change.value.get("scorer", stage.get("scorer")) != stage.get("scorer"):
            stage.pop("config", None)
        for key, part in _members(change):
            write = set_model if key == "judge" and part.value else _merge
            write(document, part, ("pipeline", position, key))
    elif "scorer" in change.value:
        stages.append(change.value)
        _move(document, change, ("pipeline", len(names)))
        if order is not None:
            order.append(len(names))
    else:
        hint = suggestion(name, names)
        document.problem(change.place, f"there is no stage {name!r} to change{hint}")


def _drop_stage(document: Document, dropped: Choice, order: list[int] | None) -> None:
    stages, name = document.data["pipeline"], str(dropped.value)
    if name not in (names := _names(stages)):
        hint = suggestion(name, names)
        document.problem(dropped.place, f"there is no stage {name!r} to drop{hint}")
        return
    del stages[gap := names.index(name)]
    for position in range(gap, len(stages)):
        _move(
            document, Choice(stages[position], ("pipeline", position + 1)), ("pipeline", position)
        )
    if order is not None:
        order[:] = [position - (position > gap) for position in order if position != gap]
    gate = document.data.get("gate")
    if isinstance(gate, dict) and isinstance(gate.get("stages"), dict):
        gate["stages"].pop(name, None)


def _merge(document: Document, choice: Choice, at: Place) -> None:
    """A mapping changes only the keys that it gives."""
    old = (_holder(document, at) or {}).get(at[-1])
    if isinstance(old, dict) and isinstance(choice.value, dict):
        for key, member in _members(choice):
            set_value(document, member, (*at, key))
    else:
        set_value(document, choice, at)


def _holder(document: Document, at: Place) -> dict[Any, Any] | None:
    """The mapping that a place is in, made if need be. None if something else stands there."""
    holder: Any = document.data
    for key in at[:-1]:
        if isinstance(holder, dict) and holder.get(key) is None:
            holder[key] = {}
        if not isinstance(holder, dict) and not isinstance(key, int):
            return None
        holder = holder[key]
    return holder if isinstance(holder, dict) else None


def _move(document: Document, choice: Choice, to: Place) -> None:
    document.spelling.pop(to, None)
    document.move(choice.place, to)
    for key, member in _members(choice):
        _move(document, member, (*to, key))


def _members(choice: Choice) -> list[tuple[str | int, Choice]]:
    value, place = choice
    if not isinstance(value, dict | list):
        return []
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return [(key, Choice(member, (*place, key))) for key, member in pairs]


def _entries(choice: Choice | None) -> list[Choice]:
    """One value will do for a list."""
    if choice and isinstance(choice.value, list):
        return [member for _, member in _members(choice)]
    return [choice] if choice else []


def _names(stages: list[dict[str, Any]]) -> list[str]:
    return [str(stage.get("name")) for stage in stages]


def _first(models: Any) -> str | None:
    first = models[0] if isinstance(models, list) and models else models
    return first if isinstance(first, str) else None
