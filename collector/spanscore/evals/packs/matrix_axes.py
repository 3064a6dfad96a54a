"""The axes of a `matrix` as written: what lies on each, and under which label."""

from collections import Counter
from difflib import get_close_matches
from typing import Any, NamedTuple

from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.keys import keys_in, public, without_keys
from spanscore.evals.packs.schema import ModelSpec, PromptSpec

SUITE, MODEL, PROMPT, SCORING = KNOWN = "suite", "model", "prompt", "scoring"
SCORING_KEYS = ("judge", "pipeline", "without")

_LONGEST_LABEL = 60
_OWN = "default"  # the label of an entry that changes nothing
_CODE = ("function", "command", "url")
_KEYS = {MODEL: ModelSpec.model_fields, PROMPT: PromptSpec.model_fields, SCORING: SCORING_KEYS}
_GUESSES = {
    **dict.fromkeys(("data", "dataset", "datasets"), SUITE),
    **dict.fromkeys(("llm", "provider", "providers"), MODEL),
    **dict.fromkeys(("judge", "judges", "scorer", "scorers"), SCORING),
    "mode": "",  # as near to `model` as a slip is, and a setting that many agents have
}


class Choice(NamedTuple):
    value: Any
    place: Place


def read_axes(document: Document) -> dict[str, dict[str, Choice]]:
    """A matrix that is no mapping is left for the pack's own validation to tell."""
    written = document.data.get("matrix")
    if not isinstance(written, dict):
        return {}
    axes = {axis: _choices(document, axis, entries) for axis, entries in written.items()}
    for axis, entries in written.items():
        _check_use(document, axis)
        if not isinstance(entries, list | dict):
            written[axis] = [entries]
    return axes


def _choices(document: Document, axis: str, entries: Any) -> dict[str, Choice]:
    at = ("matrix", axis)
    if entries in (None, [], {}):
        document.problem(at, f"{axis} is empty; list its values, or drop it")
        return {}
    if isinstance(entries, dict):
        if _is_one_entry(axis, entries):
            mend = "put it in a list, or under a label of your own"
            document.problem(at, f"{axis} takes labels, and this is one entry's keys; {mend}")
        return {label: Choice(value, (*at, label)) for label, value in entries.items()}
    if not isinstance(entries, list):
        return _labelled(document, axis, [Choice(entries, at)])
    return _labelled(document, axis, [Choice(one, (*at, n)) for n, one in enumerate(entries)])


def _is_one_entry(axis: str, entries: dict[str, Any]) -> bool:
    """As in `prompt: {file: a.md}`, which would else be the text `a.md`, labelled `file`."""
    own = [value for key, value in entries.items() if key in _KEYS.get(axis, ())]
    return len(own) == len(entries) and (axis == SCORING or not all(type(v) is dict for v in own))


def _labelled(document: Document, axis: str, choices: list[Choice]) -> dict[str, Choice]:
    """An entry with no short name of its own goes by its number."""
    keys, seen = keys_in(document.data), set()
    names = [_name(document, axis, choice) for choice in choices]
    uses = Counter(names)
    labelled: dict[str, Choice] = {}
    for number, (name, choice) in enumerate(zip(names, choices, strict=True), 1):
        if (content := repr(choice.value)) in seen:
            document.problem(choice.place, f"{axis} has this entry twice; drop one")
        seen.add(content)
        fits = 0 < len(name) <= _LONGEST_LABEL and name.isprintable()
        if not fits or without_keys(name, keys) != name:
            name = f"{axis}-{number}"
        elif uses[name] > 1:
            name = f"{name}-{number}"
        if labelled.setdefault(name, choice) is not choice:
            document.problem(choice.place, f"two entries would be called {name!r}; give labels")
    return labelled


def _name(document: Document, axis: str, choice: Choice) -> str:
    value, place = choice
    if value in (None, {}):
        return _OWN
    if isinstance(value, dict) and axis in KNOWN:
        key = next((key for key in ("ref", "file", "judge", MODEL) if key in value), None)
        return _name(document, axis, Choice(value[key], (*place, key))) if key else ""
    return (
        "" if isinstance(value, dict | list) else document.spelling.get(place, str(value)).strip()
    )


def _check_use(document: Document, axis: str) -> None:
    at, data = ("matrix", axis), document.data
    if axis == PROMPT and data.get("generation"):
        document.problem(at, "a prompt axis is for a target; use that in place of generation")
    if axis in KNOWN:
        return
    target = data["target"] if isinstance(data.get("target"), dict) else {}
    nearest = get_close_matches(axis.lower(), KNOWN, n=1, cutoff=0.8)
    meant = _GUESSES.get(axis.lower(), "".join(nearest))
    if meant and meant not in data["matrix"]:
        hint = f"did you mean {meant!r}?"
    elif axis in ModelSpec.model_fields:
        hint = f"a model's {axis} goes in the entries of the model axis"
    else:
        hint = ""
    if "=" in axis:
        document.problem(at, "--variant could not name an axis with = in it; rename it")
    elif not public({axis: None}):
        document.problem(at, f"{axis!r} is named like a secret, and labels are stored; rename it")
    elif not (any(target.get(key) for key in (*_CODE, PROMPT)) or PROMPT in data["matrix"]):
        mend = hint or f"add a target, or choose from {', '.join(KNOWN)}"
        document.problem(at, f"{axis!r} is a free setting, and no target could take it; {mend}")
    elif hint.endswith("?"):
        document.warn(at, f"{axis!r} is handed to the target as a free setting; {hint}")
