import pytest

import spanscore
from spanscore import Item
from spanscore.errors import PackError
from spanscore.evals.packs import load_pack, parse_pack
from spanscore.evals.template import Template
from tests.agents import write_pack

BASE = """
    name: base
    gate: {min_pass_rate: 0.5}
    pipeline:
      - {name: own, scorer: "checks.py:fine"}
      - {name: close, scorer: fuzzy_match, config: {threshold: 0.5, algorithm: ratio}}
      - {name: answers, scorer: has_answer}
"""
CHILD = """
    name: child
    extends: shared/pack.yaml
    without: answers
    pipeline:
      - {name: exact, scorer: exact_match, run_if: close.passed}
      - {name: close, config: {threshold: 0.9}}
"""


def test_a_pack_adds_changes_and_drops_its_parents_stages(tmp_path):
    (tmp_path / "shared").mkdir()
    write_pack(tmp_path / "shared", BASE, "def fine(item): return True")
    pack = load_pack(write_pack(tmp_path, CHILD))
    assert [stage.name for stage in pack.stages] == ["own", "close", "exact"]
    assert pack.stages[1].arguments.items() >= {"threshold": 0.9, "algorithm": "ratio"}.items()
    assert (pack.name, pack.gate.min_pass_rate) == ("child", 0.5)
    assert spanscore.evaluate(pack.source.path, Item(output="a", expected_output="a")).gate.passed

    write_pack(tmp_path / "shared", BASE.replace("0.5}", "0.6}"))
    assert load_pack(pack.source.path).fingerprint != pack.fingerprint
    assert parse_pack(*pack.source).fingerprint == pack.fingerprint


def test_a_built_in_pack_can_be_extended_with_no_stage_of_ones_own():
    pack = parse_pack("{name: mine, extends: agent-health, without: [no-loops]}", None)
    builtin = [stage.name for stage in load_pack("agent-health").stages]
    assert [stage.name for stage in pack.stages] == [name for name in builtin if name != "no-loops"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("extends: pack.yaml", "in a circle"),
        ("extends: agent-helth", "did you mean 'agent-health'"),
        ("extends: agent-health, without: no-lops", "did you mean 'no-loops'"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    with pytest.raises(PackError, match=message):
        load_pack(write_pack(tmp_path, f"{{name: p, {keys}}}"))


def test_a_template_shows_an_items_text_as_text():
    item = Item(input="{{ 7*7 }}", metadata={"tier": "Việt"})
    text = "{{ input }}|{{ output }}|{{ item.metadata.tier }}|{{ metadata.no.such | default('-') }}"
    assert Template(text).render(item) == "{{ 7*7 }}||Việt|-"
    assert (
        Template("{{ metadata.items }}{{ metadata.keys }}").render(Item(metadata={"items": 3}))
        == "3"
    )


@pytest.mark.parametrize(
    "text",
    [
        "{{ input.__class__.__mro__[1].__subclasses__() }}",
        "{{ metadata.update(a=1) }}",
        "{{ 'x' * 10**9 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{% include 'pack.yaml' %}",
        "{% for a in range(9999) %}{{ 'x' * 9999 }}{% endfor %}",
    ],
)
def test_a_template_stays_in_its_sandbox(text):
    with pytest.raises(spanscore.SpanscoreError, match="cannot be filled in"):
        Template(text).render(Item(input="", metadata={}))
