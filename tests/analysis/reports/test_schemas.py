import json
from functools import cache

import pytest
import yaml
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from spanscore.analysis.schemas import SCHEMAS, json_schema
from spanscore.cli import app
from spanscore.errors import PackError
from spanscore.evals.gates.baseline import save_baseline
from spanscore.evals.packs import load_pack, parse_pack
from spanscore_scorers.judges.rubric_files import _File
from tests.support import ROOT, third_party

STAGE = "pipeline: [{name: s, scorer: exact_match}]"


@cache
def validator(name):
    return Draft202012Validator(json_schema(name))


def problems(name, value):
    return [f"{error.json_path}: {error.message}" for error in validator(name).iter_errors(value)]


def packs_in(folder):
    read = {path: yaml.safe_load(path.read_text()) for path in sorted(folder.rglob("*.yaml"))}
    return {path: one for path, one in read.items() if {"pipeline", "extends"} & set(one)}


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_published_copy_is_current(name):
    Draft202012Validator.check_schema(json_schema(name))
    published = json.loads((ROOT / "schemas" / f"{name}.json").read_text())
    assert published == json_schema(name), f"run: spanscore schema {name} > schemas/{name}.json"


def test_the_command_prints_a_schema():
    assert json.loads(CliRunner().invoke(app, ["schema", "Rubric"]).stdout) == json_schema("rubric")
    refusal = CliRunner().invoke(app, ["schema", "pakc"]).stderr
    assert all(name in refusal for name in SCHEMAS)


@pytest.mark.parametrize("folder", ["packs", "examples"])
def test_our_packs_are_valid(folder):
    packs = packs_in(ROOT / folder)
    assert packs
    assert {path: problems("pack", pack) for path, pack in packs.items()} == {p: [] for p in packs}


def test_lake_merritts_packs_are_valid():
    packs = packs_in(third_party("lake-merritt/examples"))
    assert packs
    for path, pack in packs.items():
        load_pack(path)
        assert problems("pack", pack) == [], path


@pytest.mark.parametrize(
    "text",
    [
        f"version: 1.0, judge: mock, {STAGE}",
        f"version: 2, description: , gate: , select: {{level: SPAN, where: }}, {STAGE}",
        f"judge: {{model: [mock, openai/b], timeout: 1e3, seed: '7'}}, {STAGE}",
        f"gate: {{min_pass_rate: 1, sql: count(*) > 0, stages: {{s: {{min_mean: 0.5}}}}}}, {STAGE}",
        f"reporting: {{format: PDF, template: detailed}}, {STAGE}",
        f"schema_version: 1.0, tags: [a], {STAGE}",
        f"target: {{model: mock, prompt: 'Answer: {{{{ input }}}}'}}, repeats: 3, {STAGE}",
        f"target: {{command: [echo, 1], timeout: 5}}, {STAGE}",
        "extends: agent-health",
        "extends: agent-health, without: has-answer",
        "extends: agent-health, pipeline: [{name: has-answer, sample: 0.5}]",
        "pipeline: [{name: 7, scorer: no_errors, span_kind: tool, optional: 'yes', config: }]",
        "pipeline: [{name: s, scorer: trajectory, config: {mode: In_Order, expected: a}}]",
        "pipeline: [{name: s, scorer: trajectory, config: {expected: [a, {name: b}]}}]",
        "pipeline: [{name: s, scorer: tool_usage, config: {expected_tools: [a]}}]",
        "pipeline: [{name: s, scorer: llm_judge, config: {model: mock, criteria: Kind.}}]",
        "pipeline: [{name: s, scorer: rubric, judge: mock, config: {criteria: [{id: 1}]}}]",
    ],
)
def test_what_the_loader_accepts_is_valid(text):
    text = f"{{name: p, {text}}}"
    parse_pack(text, None)
    assert problems("pack", yaml.safe_load(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "version: '1'",
        f"gates: {{}}, {STAGE}",
        f"gate: {{min_pas_rate: 1}}, {STAGE}",
        f"gate: {{min_pass_rate: 90}}, {STAGE}",
        f"gate: {{min_pass_rate: most}}, {STAGE}",
        f"target: {{comand: echo}}, {STAGE}",
        f"judge: {{modle: mock}}, {STAGE}",
        f"reporting: {{format: htlm}}, {STAGE}",
        "pipeline: [{name: s}]",
        "pipeline: [{scorer: exact_match}]",
        "pipeline: [{name: s, scorer: exact_match, onfail: stop}]",
        "pipeline: [{name: s, scorer: exact_match, config: {case_sensitiv: true}}]",
        "pipeline: [{name: s, scorer: exact_match, config: {case_sensitive: perhaps}}]",
        "pipeline: [{name: s, scorer: rubric, config: {criteria: [{id: a, wieght: 1}]}}]",
    ],
)
def test_what_the_loader_refuses_is_not(text):
    text = f"{{name: p, {text}}}"
    with pytest.raises(PackError):
        parse_pack(text, None)
    assert problems("pack", yaml.safe_load(text))


def test_a_scorer_of_ones_own_takes_any_config():
    stage = {"name": "s", "scorer": "checks.py:polite", "config": {"banned": ["x"]}}
    assert problems("pack", {"name": "p", "pipeline": [stage]}) == []


def test_a_rubric_has_the_keys_that_are_read():
    assert json_schema("rubric")["properties"].keys() == _File.model_fields.keys()
    assert problems("rubric", [{"id": "clear", "weight": 2}]) == []
    assert problems("rubric", {"criteria": [{"id": "clear", "weight": -1}]})
    assert problems("rubric", {"criteria": [{"id": "clear"}], "titel": "x"})
    assert problems("rubric", {"title": "x"})


def test_alwms_rubrics_are_valid():
    files = list(third_party("others/alwm/examples/dataset/rubrics").glob("*.json"))
    assert files
    assert [problems("rubric", json.loads(file.read_text())) for file in files] == [[]] * len(files)


def test_a_saved_baseline_and_its_manifest_are_valid(shop, tmp_path):
    store, run_id = shop
    save_baseline(store, run_id, tmp_path / "baseline.json")
    saved = json.loads((tmp_path / "baseline.json").read_text())
    assert problems("baseline", saved) == problems("manifest", saved["manifest"]) == []
    assert problems("baseline", {"pass_rate_threshold": 0.8, "_note": "mine"}) == []
    assert problems("baseline", {"threshold": 0.8})
    assert problems("manifest", saved["manifest"] | {"fingerprints": {"colour": "x"}})
