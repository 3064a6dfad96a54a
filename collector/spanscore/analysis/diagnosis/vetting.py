"""Checking what a model proposed. Its words may echo users' text, so none of it is trusted."""

import json
from collections.abc import Container, Iterator
from functools import cache
from typing import Any

import yaml

from spanscore.errors import PackError
from spanscore.evals.item_sql import Sql
from spanscore.evals.packs import parse_pack
from spanscore.evals.packs.document import Document
from spanscore.evals.scorer import Scorer, scorer_of

STAGE_KEYS = ("name", "scorer", "config", "span_kind", "sample")
CASE_KEYS = ("input", "expected_output", "expected_tools")

_REACHING_OUT = frozenset({"file", "judge", "provider", "model", "api_base", "api_key"})


@cache
def usable_scorers() -> dict[str, Scorer]:
    """The built-in ones, but for benchmarks' and those that run a query."""
    import spanscore_scorers

    found = filter(None, map(scorer_of, vars(spanscore_scorers).values()))
    return {
        one.name: one
        for one in found
        if one.kind == "scorer"
        and ".benchmarks." not in one.function.__module__
        and Sql not in one.handed_in.values()
    }


def vetted(kind: str, definition: str, taken: Container[str]) -> tuple[str, str | None]:
    """The definition as it would stand in a pack or a dataset, and what is wrong with it."""
    try:
        written = Document(definition, kind).data
        if isinstance(written, list) and len(written) == 1:
            [written] = written
        if not isinstance(written, dict):
            raise PackError(f"it is not one {kind}")
        keys = STAGE_KEYS if kind == "stage" else CASE_KEYS
        if unknown := [key for key in written if key not in keys]:
            raise PackError(f"it has {unknown[0]!r}, and may only have {', '.join(keys)}")
        if kind == "case":
            _check_case(written)
            return json.dumps(written, ensure_ascii=False), None
        _check_stage(written, taken)
        return yaml.safe_dump([written], sort_keys=False, allow_unicode=True).rstrip(), None
    except PackError as error:
        return definition, "; ".join(str(error).replace("<pack>:1: ", "").splitlines())


def _check_stage(stage: dict[str, Any], taken: Container[str]) -> None:
    for key, value in _entries(stage):
        if key == "scorer" and str(value) not in usable_scorers():
            raise PackError(f"{value!r} is not one of the built-in scorers that it was offered")
        if key in _REACHING_OUT:
            raise PackError(f"it sets {key!r}, and may name no file, model or address")
        if isinstance(value, str) and ("{{" in value or "{%" in value):
            raise PackError("it holds a template, which is code")
    if str(stage.get("name")) in taken:
        raise PackError(f"there is a stage named {stage['name']!r} already")
    _compile(stage)


def _check_case(case: dict[str, Any]) -> None:
    if not (isinstance(case.get("input"), str) and case["input"].strip()):
        raise PackError("it has no input")
    if isinstance(case.get("expected_output"), dict | list):
        raise PackError("its expected_output is not text")
    if (tools := case.get("expected_tools")) is not None:
        _compile({"name": "expected_tools", "scorer": "trajectory", "config": {"expected": tools}})


def _compile(stage: dict[str, Any]) -> None:
    # A pack that is in no folder can reach no file.
    parse_pack(json.dumps({"name": "proposed", "pipeline": [stage]}, ensure_ascii=False), None)


def _entries(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every key and value, but for the keys of tools' arguments and of schemas, which are data."""
    yield key, value
    if isinstance(value, list):
        for member in value:
            yield from _entries(member)
    elif isinstance(value, dict) and key not in ("arguments", "schema"):
        for name, member in value.items():
            yield from _entries(member, name)
