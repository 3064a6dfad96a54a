"""Rewrites a pack's keys into native ones. What is malformed is left for validation to report."""

from pathlib import Path
from typing import Any

from spanscore.errors import DataError
from spanscore.evals.lake_merritt import model_settings, scripts
from spanscore.evals.lake_merritt.stages import translate_stages
from spanscore.evals.packs.document import Document

_INGESTERS = ("csv", "json", "generic_otel", "otel", "openinference", "python")
_PARSERS = ("openinference_json", "openinference_proto")


def translate(document: Document) -> None:
    """Rewrite a pack into native keys, in place."""
    data = document.data
    theirs = "schema_version" in data
    kind = _ingestion(document, data["ingestion"]) if _is_block(data, "ingestion") else None
    translate_stages(document, theirs=theirs, embeds_traces=theirs or kind in _INGESTERS)
    if _is_block(data, "generation"):
        data["generation"].pop("context_template", None)  # which nothing ever read
        for key in ("data_generator_llm", "prompt_generator_llm"):
            if _is_block(data["generation"], key):
                model_settings.translate_generator(document, ("generation", key), theirs=theirs)
    if _is_block(data, "reporting") and "." not in str(data["reporting"].get("template")):
        data["reporting"].pop("template", None)  # a bare word names no file


def _ingestion(document: Document, ingestion: dict[str, Any]) -> object:
    if (parser := ingestion.pop("parser", None)) not in (None, *_PARSERS):
        note = f"the parser {parser!r} is ignored: a file's format is told by its content"
        document.warn(("ingestion", "parser"), note)
    if ingestion.get("type") == "otel_generic":
        ingestion["type"] = "generic_otel"
    kind = ingestion.get("type")
    if kind == "python" and isinstance(ingestion.get("config") or {}, dict):
        _script(document, ingestion)
    elif kind in ("csv", "json") and document.data.get("fields"):
        del ingestion["type"]  # only the native reader maps columns
    return kind


def _script(document: Document, ingestion: dict[str, Any]) -> None:
    """A script that cannot be used is a warning here, and an error in a run."""
    config = ingestion.get("config") or {}
    folder = Path(document.file).absolute().parent
    if scripts.is_bbq(config):
        ingestion.update(type="bbq_path_file", config={"pack_folder": str(folder)})
        ingestion.setdefault("key", ["category", "example_id"])
        return
    ingestion["config"] = {"pack_folder": str(folder), "settings": config}
    try:
        scripts.locate(config, folder)
    except DataError as error:
        document.warn(("ingestion", "config", "script_path"), f"this pack cannot run: {error}")


def _is_block(holder: dict[str, Any], key: str) -> bool:
    return isinstance(holder.get(key), dict)
