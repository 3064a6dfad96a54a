"""How a model becomes a schema."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from spanscore.evals.packs.section import Section

_SCALARS = ["string", "number", "boolean"]
_NUMBER = r"^\s*[-+]?[0-9_]*\.?[0-9]+\.?([eE][-+]?[0-9]+)?\s*$"
_BOOLEANS = ["true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "0", "1"]
_SHORT_FORMS = {"string": "a", "array": ["a"]}


class Untitled(GenerateJsonSchema):
    """With no titles that only repeat a name, and no defaults that spell out a whole section."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return _without(super().model_schema(schema), "title")

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        made = super().default_schema(schema)
        return _without(made, "default") if isinstance(made.get("default"), dict | None) else made


class AsTyped(Untitled):
    """Accepts what a pack's loader mends: 1.0 for text, one value for a list, any letter case."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return also(super().str_schema(schema), *_SCALARS)

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return also(super().int_schema(schema), "string") | {"pattern": _NUMBER}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return also(super().float_schema(schema), "string") | {"pattern": _NUMBER}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        bit = {"minimum": 0, "maximum": 1}
        return {"type": ["boolean", "string", "integer"], "pattern": _any_case(_BOOLEANS), **bit}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        choices = schema["expected"]
        words = [choice for choice in choices if isinstance(choice, str)]
        numbers = [float(word) for word in words if re.match(_NUMBER, word)]
        listed = {"enum": [*choices, *numbers]}
        spelt = {"type": "string", "pattern": _any_case(words)}
        return {"anyOf": [listed, spelt]} if words else listed

    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        return _or_one(super().list_schema(schema))

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        return _or_one(super().tuple_schema(schema))

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """A short form, such as `judge: mock`, is one that a validator turns into a mapping."""
        made = super().function_before_schema(schema)
        for kind, sample in _SHORT_FORMS.items():
            try:
                if isinstance(schema["function"]["function"](sample), dict):  # type: ignore[call-arg]
                    made = also(made, kind)
            except (ValueError, TypeError):
                continue
        return made

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """In a section, a key may be empty, and any may come from a pack that this one extends."""
        made = super().model_schema(schema)
        if not issubclass(schema["cls"], Section):
            return made
        properties = {key: also(one, "null") for key, one in made["properties"].items()}
        return _without(made, "required") | {"properties": properties}


def also(schema: JsonSchemaValue, *kinds: str) -> JsonSchemaValue:
    """The schema, with values of these types allowed too."""
    if own := schema.get("type"):
        own = [own] if isinstance(own, str) else own
        return schema | {"type": list(dict.fromkeys([*own, *kinds]))}
    more = [{"type": kind} for kind in kinds]
    if members := schema.get("anyOf"):
        return schema | {"anyOf": [*members, *(one for one in more if one not in members)]}
    return {"anyOf": [schema, *more]} if schema else schema


def _or_one(array: JsonSchemaValue) -> JsonSchemaValue:
    member = array.get("items")
    if member is None or "$ref" in member:
        return array
    if not member or member.get("type") == _SCALARS:
        return also(array, *_SCALARS)
    return {"anyOf": [array, {"type": _SCALARS, "allOf": [member]}]}


def _any_case(words: list[str]) -> str:
    """A schema's patterns have no flag for it."""

    def letter(one: str) -> str:
        return (
            f"[{one.lower()}{one.upper()}]"
            if one.isalpha()
            else re.sub(r"[^\w -]", r"\\\g<0>", one)
        )

    return f"^({'|'.join(''.join(map(letter, word)) for word in words)})$"


def _without(schema: JsonSchemaValue, key: str) -> JsonSchemaValue:
    return {name: value for name, value in schema.items() if name != key}
