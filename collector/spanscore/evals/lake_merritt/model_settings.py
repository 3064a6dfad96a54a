"""`provider`, `model` and their kin, as native model blocks."""

import os
from typing import Any

from spanscore.evals.packs.document import Document, Place
from spanscore.llm.calls import MOCK

MODEL_KEYS = (
    "provider", "model", "api_base", "api_key", "temperature", "max_tokens", "timeout", "seed",
)  # fmt: skip
_PREFIXES = {"google": "gemini"}

_JUDGE = {"model": "gpt-4o", "temperature": 0.3, "max_tokens": 1000}
_CRITERIA_JUDGE = {"model": "gpt-4o-mini", "temperature": 0.3, "max_tokens": 600}
_GENERATOR = {"temperature": 0.7, "max_tokens": 1024}


def translate_judge(document: Document, position: int, *, theirs: bool) -> None:
    """Move the model's settings out of a stage's config, and into its `judge`."""
    at: Place = ("pipeline", position)
    stage = document.data["pipeline"][position]
    judge = _block(stage.get("judge"))
    if not isinstance(judge, dict):
        return
    for key in MODEL_KEYS:
        if (value := stage["config"].pop(key, None)) is None:
            continue
        if key in judge:
            document.problem((*at, "config", key), f"{key} is also set under judge; keep one")
        judge[key] = value
        document.move((*at, "config", key), (*at, "judge", key))
    if theirs and not document.data.keys() & {"judge", "extends"}:
        _fill_in(judge, _CRITERIA_JUDGE if "criteria" in stage["scorer"] else _JUDGE)
    _join_provider(judge, theirs=theirs)
    if judge:
        stage["judge"] = judge


def translate_generator(document: Document, at: tuple[str, str], *, theirs: bool) -> None:
    block = document.data[at[0]][at[1]]
    if theirs:
        block.update(_GENERATOR | block)
    _join_provider(block, theirs=theirs)


def _block(written: object) -> object:
    return {"model": written} if isinstance(written, str) else {} if written is None else written


def _fill_in(judge: dict[str, Any], defaults: dict[str, Any]) -> None:
    judge.update({key: value for key, value in defaults.items() if key != "model"} | judge)
    if "model" in judge:
        return
    provider = _prefix(judge.get("provider")) or "openai"
    if chosen := os.environ.get("JUDGE_MODEL", "").strip():
        if provider != (chosen.partition("/")[0] if "/" in chosen else "openai"):
            for key in ("api_key", "api_base"):  # which were meant for another provider
                judge.pop(key, None)
    elif provider == "openai":
        judge["model"] = defaults["model"]


def _join_provider(block: dict[str, Any], *, theirs: bool) -> None:
    prefix, model = _prefix(block.pop("provider", None)), block.get("model")
    if not isinstance(model, str) or model.strip() in ("", MOCK):
        return
    if not prefix and theirs and "/" not in model:
        prefix = "openai"
    if prefix and not model.startswith(f"{prefix}/"):
        block["model"] = f"{prefix}/{model.strip()}"


def _prefix(provider: object) -> str:
    name = str(provider or "").strip().lower()
    return _PREFIXES.get(name, name)
