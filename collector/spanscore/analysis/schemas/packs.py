"""The schema of a pack, with the config of each built-in scorer, ingester and aggregator."""

from importlib.metadata import entry_points

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue, models_json_schema

from spanscore.analysis.schemas.generators import AsTyped
from spanscore.evals.lake_merritt.model_settings import MODEL_KEYS
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.scorer import Scorer, scorer_of

# For each kind of plug-in: the section that configures one, and the key that names it.
_SECTIONS = {
    "scorer": ("StageSpec", "scorer"),
    "ingester": ("Ingestion", "type"),
    "aggregator": ("AggregatorSpec", "name"),
}
# Lake Merritt's and MetaEvaluator's keys, which are rewritten before a pack is validated.
_REWRITTEN = {
    "Ingestion": ["parser"],
    "Generation": ["context_template"],
    "ModelSpec": ["provider"],
    "JudgeSpec": ["id", "llm_client"],
    "llm_judge": MODEL_KEYS,
    "rubric": MODEL_KEYS,
    "tool_usage": ["expected_tools"],
}


def pack_schema() -> JsonSchemaValue:
    plugins = _built_in()
    models: list[type[BaseModel]] = [PackSpec, *(plugin.config_model for plugin in plugins)]
    refs, whole = models_json_schema([(m, "validation") for m in models], schema_generator=AsTyped)
    parts = whole["$defs"]
    for name, keys in _REWRITTEN.items():
        parts[name]["properties"] = dict.fromkeys(keys, True) | parts[name]["properties"]
    for kind, (section, key) in _SECTIONS.items():
        own = {p.name: refs[p.config_model, "validation"] for p in plugins if p.kind == kind}
        for ref in own.values():  # whose options may also be inherited
            parts[ref["$ref"].rpartition("/")[2]].pop("required", None)
        _describe(parts[section], key, own)
    parts["StageSpec"]["required"] = parts["AggregatorSpec"]["required"] = ["name"]
    stages = {"pipeline": {"type": "array", "items": {"required": ["scorer"]}}}
    native = parts.pop("PackSpec") | {
        "if": {"anyOf": [{"required": [key]} for key in ("extends", "matrix", "judges")]},
        "else": {"required": ["pipeline"], "properties": stages},
    }
    return {
        "description": "With a schema_version, as in Lake Merritt's packs, any key is allowed.",
        "type": "object",
        "required": ["name"],
        "if": {"required": ["schema_version"]},
        "then": {"properties": {"pipeline": {"type": ["array", "null"]}}},
        "else": native,
        "$defs": parts,
    }


def _built_in() -> list[Scorer]:
    [package] = entry_points(group="spanscore.scorers", name="builtin")
    found = filter(None, map(scorer_of, vars(package.load()).values()))
    return sorted(found, key=lambda plugin: plugin.name)


def _describe(section: JsonSchemaValue, key: str, configs: dict[str, JsonSchemaValue]) -> None:
    """Any other name may be a plug-in's or the user's own, whose config is not known here."""
    if not configs:
        return
    section["properties"][key] = {"anyOf": [{"enum": list(configs)}, section["properties"][key]]}
    section["allOf"] = [
        {
            "if": {"required": [key], "properties": {key: {"const": name}}},
            "then": {"properties": {"config": {"anyOf": [config, {"type": "null"}]}}},
        }
        for name, config in configs.items()
    ]
