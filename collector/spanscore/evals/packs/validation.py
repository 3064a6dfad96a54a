"""Checking part of a document against a pydantic model, with messages for whoever typed it."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from spanscore.evals.packs.document import Document, Place
from spanscore.evals.wording import suggestion

Model = TypeVar("Model", bound=BaseModel)

# What people write for a key whose name they have not seen yet.
_GUESSES = {
    **dict.fromkeys(("prompt", "template"), ("user_prompt_template", "data_generation_template")),
    **dict.fromkeys(("model", "llm"), ("judge", "data_generator_llm")),
    **dict.fromkeys(("pass_labels", "passing_labels", "pass"), ("passing",)),
    **dict.fromkeys(("stages", "scorers", "steps"), ("pipeline",)),
    "base_url": ("api_base",),
    "schema": ("output_schema",),
}
_WANTS_LIST = ("list_type", "tuple_type", "set_type", "frozen_set_type", "sequence_str")
_WANTS_MAPPING = ("dict_type", "model_type", "mapping_type")


def validate(
    model: type[Model], document: Document, at: Place, values: dict[str, Any], *, lenient: bool
) -> Model | None:
    """The model of `values`, which stand `at` a place, or None with the problems noted.

    `values` is mended where the meaning is plain, and loses its unknown keys. Those are problems,
    or warnings if `lenient`.
    """
    mended: set[tuple[Place, str]] = set()
    while True:
        try:
            return model.model_validate(values)
        except ValidationError as invalid:
            errors = invalid.errors()
        faults: dict[Place, _Fault] = {}
        for error in errors:
            # A union gives an error for each of its members: the first of the deepest is told.
            fault = _Fault(error, values, at)
            faults.setdefault(fault.place, fault)
        outer = {place[:end] for place in faults for end in range(len(place))}
        told = [fault for fault in faults.values() if fault.place not in outer]

        before = len(mended)
        for fault in told:
            if fault.kind == "extra_forbidden":
                key = str(fault.key)
                note = document.warn if lenient else document.problem
                allowed = _keys(model, fault.place[len(at) : -1])
                meant = [name for name in _GUESSES.get(key, ()) if name in allowed]
                hint = suggestion(meant[0] if meant else key, allowed)
                if not hint.endswith("?") and fault.place[-3:-2] == ("pipeline",):
                    hint = "; a scorer's options go under config"
                note(fault.place, f"unknown key {key!r}{' is ignored' if lenient else ''}{hint}")
                del fault.holder[fault.key]
                mended.add((fault.place, fault.kind))
            elif (fault.place, fault.kind) not in mended and fault.mend(document):
                mended.add((fault.place, fault.kind))
        if len(mended) == before:
            for fault in told:
                document.problem(fault.place, fault.message())
            return None


class _WithoutValues(reprlib.Repr):
    """A mapping that is out of place may hold a key or a webhook."""

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        return super().repr_dict(dict.fromkeys(x, ...), level).replace("Ellipsis", "...")


class _Fault:
    """One of pydantic's errors, with the value that it is about."""

    def __init__(self, error: ErrorDetails, values: dict[str, Any], at: Place) -> None:
        self.error, self.kind = error, error["type"]
        self.holder: Any = None
        self.value: Any = values
        self.place = at
        for part in error["loc"]:  # which also holds the names of unions' members
            in_mapping = isinstance(self.value, dict) and part in self.value
            in_list = isinstance(self.value, list) and part in range(len(self.value))
            if in_mapping or in_list:
                self.holder = self.value
                self.value = self.holder[part]
                self.place += (part,)
        if self.kind == "missing" and self.place[-1:] != error["loc"][-1:]:
            self.place += error["loc"][-1:]

    @property
    def key(self) -> str | int:
        return self.place[-1]

    @property
    def choices(self) -> list[str]:
        return re.findall(r"'([^']*)'", self.error.get("ctx", {}).get("expected", ""))

    def mend(self, document: Document) -> bool:
        """Text stays as typed (1.10, 007, no), choices ignore case, and one value is a list."""
        spelling = document.spelling.get(self.place)
        if spelling is None or self.holder is None:
            return False
        if self.kind == "string_type":
            self.holder[self.key] = spelling
        elif self.kind in _WANTS_LIST and self.place != ("pipeline",):
            self.holder[self.key] = [self.value]
            document.spelling[*self.place, 0] = document.spelling.pop(self.place)
        elif same := [choice for choice in self.choices if choice.lower() == spelling.lower()]:
            self.holder[self.key] = same[0]
        else:
            return False
        return True

    def message(self) -> str:
        name = next((part for part in reversed(self.place) if isinstance(part, str)), "the pack")
        if self.kind == "missing":
            return f"{name!r} is missing"
        subject = f"each entry of {name}" if self.place and isinstance(self.key, int) else name
        shown = _WithoutValues().repr(self.value)
        if self.value in (None, ""):
            return f"{subject} needs a value"
        if self.choices:
            return f"{subject} cannot be {shown}{suggestion(str(self.value), self.choices)}"
        if self.kind in _WANTS_MAPPING:
            return f"{subject} should be a mapping of keys to values, not {shown}"
        if self.kind in _WANTS_LIST:
            return f"{subject} should be a list, with '- ' before each entry, not {shown}"
        said = self.error["msg"]
        if said.startswith("Input should"):
            return f"{subject} {said.removeprefix('Input ').partition(', unable')[0]}, not {shown}"
        return f"{name}: {said.removeprefix('Value error, ')}"


def _keys(model: type[BaseModel], place: Place) -> list[str]:
    """The keys that are allowed at a place inside a model."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for depth, part in enumerate(place, 1):
        if isinstance(part, str) and part in fields:
            inner = _models_in(fields[part].annotation)
            return [key for model in inner for key in _keys(model, place[depth:])]
    return list(fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if hasattr(annotation, "model_fields"):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
