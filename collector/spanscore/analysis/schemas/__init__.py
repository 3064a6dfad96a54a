"""JSON Schemas of the files that people write or keep, made from the models that read them."""

from collections.abc import Callable

from pydantic.json_schema import JsonSchemaValue

from spanscore.analysis.schemas.generators import AsTyped, Untitled
from spanscore.analysis.schemas.packs import pack_schema
from spanscore.evals.gates.baseline import BaselineFile
from spanscore.evals.manifest import Manifest
from spanscore.evals.registry import installed


def json_schema(name: str) -> JsonSchemaValue:
    return {"$schema": Untitled.schema_dialect, "title": f"spanscore {name}", **SCHEMAS[name]()}


def _rubric() -> JsonSchemaValue:
    """A file holds what the scorer's `criteria` option would, alone or with words about it."""
    config = installed("rubric", "scorer").config_model.model_json_schema(schema_generator=AsTyped)
    criteria: JsonSchemaValue = config["properties"]["criteria"]["anyOf"][0]
    about = {"type": ["string", "number", "null"]}
    return criteria | {
        "type": ["object", "array"],
        "properties": {
            **dict.fromkeys(("id", "title", "version", "description"), about),
            "criteria": criteria,
        },
        "required": ["criteria"],
        "additionalProperties": False,
        "$defs": {"Criterion": config["$defs"]["Criterion"]},
    }


def _baseline() -> JsonSchemaValue:
    either = [{"required": [key]} for key in ("items", "pass_rate_threshold")]
    return BaselineFile.model_json_schema(schema_generator=Untitled) | {"anyOf": either}


SCHEMAS: dict[str, Callable[[], JsonSchemaValue]] = {
    "pack": pack_schema,
    "rubric": _rubric,
    "baseline": _baseline,
    "manifest": lambda: Manifest.model_json_schema(schema_generator=Untitled),
}
