import re
from typing import get_args

import pytest

import spanscore
import spanscore_scorers
from spanscore.evals.packs import parse_pack
from spanscore.evals.packs.schema import (
    Gate,
    Generation,
    ModelSpec,
    PackSpec,
    ReferencesSpec,
    SpanKind,
    StageSpec,
    TargetSpec,
)
from spanscore.evals.scorer import scorer_of
from tests.support import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


PACKS, SCORERS, JUDGES, BENCHMARKS = map(page, ("packs", "scorers", "judges", "benchmarks"))


def undocumented(names, text):
    return [name for name in names if f"`{name}`" not in text]


@pytest.mark.parametrize(
    "scorer",
    list(filter(None, map(scorer_of, vars(spanscore_scorers).values()))),
    ids=lambda scorer: scorer.name,
)
def test_each_scorer_is_documented_with_its_options_and_their_choices(scorer):
    text = JUDGES if scorer.is_async else SCORERS
    if ".benchmarks." in scorer.function.__module__:
        text = BENCHMARKS
    section = text.split(f"## `{scorer.name}`\n")[1].split("\n#")[0]
    options = scorer.config_model.model_json_schema()["properties"]
    choices = [choice for option in options.values() for choice in option.get("enum", ())]
    assert undocumented(options, section) == []
    assert undocumented(choices, JUDGES if scorer.is_async else section) == []
    assert scorer.fast or scorer.handed_in or scorer.kind != "scorer"


def test_each_pack_key_is_documented():
    names = [*PackSpec.model_fields, *StageSpec.model_fields, *ModelSpec.model_fields]
    for section in ("select", "fields", "ingestion"):
        keys = PackSpec.model_fields[section].annotation.model_fields
        names += [f"{section}.{key}" for key in keys]
    names += [f"references.{key}" for key in ReferencesSpec.model_fields]
    assert undocumented([*names, *get_args(SpanKind)], PACKS) == []
    assert undocumented(Generation.model_fields, page("generation")) == []
    assert undocumented(TargetSpec.model_fields, page("targets")) == []


def test_each_key_of_a_gate_is_documented():
    assert undocumented(Gate.model_fields, page("gates")) == []


def test_the_whole_packs_in_the_docs_load():
    texts = re.findall(r"```yaml\n(name:.*?)```", PACKS, re.DOTALL)
    assert [parse_pack(text, None).name for text in texts] == ["support-agent", "our-rag"]


def test_the_plug_ins_in_the_docs_work(tmp_path):
    code = "".join(re.findall(r"```python\n(.*?)```", page("plugins"), re.DOTALL))
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "log.txt").write_text("Hi=>Hello\nBye=>Go\n")
    [keys] = re.findall(r"```yaml\n(.*?)```", page("plugins"), re.DOTALL)
    (tmp_path / "pack.yaml").write_text(
        f"{keys}name: p\njudge: {{model: mock, replies: {{Hello: 'yes', Go: 'no'}}}}\n"
        "pipeline: [{name: s, scorer: 'mine.py:on_brand', config: {question: '{{ output }}?'}}]"
    )
    run = spanscore.evaluate(tmp_path / "pack.yaml", tmp_path / "log.txt")
    assert (run.pass_rate, run.aggregates) == (0.5, {"lengths": {"longest": 5}})
