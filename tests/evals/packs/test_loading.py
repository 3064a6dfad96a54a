import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanscore.errors import PackError
from spanscore.evals.packs import builtin_packs, load_pack, parse_pack
from tests.evals.support import pack_of, problems

SMALL = "name: café\npipeline:\n  - name: a\n    scorer: has_answer\n"


def test_every_problem_comes_at_once_with_its_line():
    text = """\
        name: shop
        gate: {min_pass_rate: 90}
        selct: {}
        pipeline:
          - name: a
            scorer: exact_mach
            on_fail: stopp
          - name: a
            scorer: fuzzy_match
            confg:
            config:
              treshold: 0.5
              algorithm: rato
            run_if: outptu
          - scorer: regex
            sample: half
            sample: 1
        """
    assert problems(text, Path("p.yaml")) == [
        "p.yaml:2: min_pass_rate should be less than or equal to 1, not 90",
        "p.yaml:3: unknown key 'selct'; did you mean 'select'?",
        "p.yaml:6: unknown scorer 'exact_mach'; did you mean 'exact_match'?",
        "p.yaml:7: on_fail cannot be 'stopp'; did you mean 'stop'?",
        "p.yaml:8: the stage on line 5 is also 'a'",
        "p.yaml:10: unknown key 'confg'; did you mean 'config'?",
        "p.yaml:12: unknown key 'treshold'; did you mean 'threshold'?",
        "p.yaml:13: algorithm cannot be 'rato'; did you mean 'ratio'?",
        "p.yaml:14: run_if: 'outptu' is neither part of the item nor an earlier stage; "
        "did you mean 'output'?",
        "p.yaml:15: 'name' is missing",
        "p.yaml:15: 'pattern' is missing",
        "p.yaml:16: sample should be a valid number, not 'half'",
        "p.yaml:17: 'sample' is already set on line 16",
    ]


def bomb(merge):
    use = "{{<<: [{}]}}" if merge else "[{}]"
    rows = [f"a{n}: &a{n} " + use.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    return "\n".join(["a0: &a0 {k: v}", *rows])


REFUSED = {
    "the pack is empty": "# nothing\n",
    "a pack is a YAML mapping": "- a\n",
    ":2: the pipeline is empty": "name: x\npipeline: []",
    ":2: 'pipeline' is missing": "name: x\npipeline:",
    ":2: pipeline should be a list": "name: x\npipeline:\n  name: a\n  scorer: regex",
    ":3: each entry of pipeline should be a mapping": "name: x\npipeline:\n  - has_answer",
    ":3: YAML does not allow a tab": "name: x\npipeline:\n\t- name: a",
    "quote a value that holds": "name: a: b",
    "no-break spaces": SMALL.replace("name: c", "name:\xa0c"),
    "500 stages": SMALL + "".join(f"  - {{name: s{n}, scorer: no_loops}}\n" for n in range(500)),
    "single quotes": 'name: "\\d+"',
    "a key must be text": "name: {{ x }}",
    "as a tag": "name: !!python/object/apply:os.getcwd []",
    ":2: remove the unprintable": "name: x\n\x00",
    "single document": SMALL + "---\n" + SMALL,
    "aliases written out": bomb(merge=False),
    "100,000 values": bomb(merge=True),
    "values or 1 MB": f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 60}]",
    "an alias holds itself": "a: &a [*a]",
    "nested more than": "a: " + "[" * 5000,
    "at most 1 MB": "#" * 1_000_001,
    ":5: config should be a mapping": SMALL + "    config: [1]",
    ":5: sample should be a finite number": SMALL + "    sample: .nan",
    ":5: schema_version cannot be": SMALL + "schema_version: 2",
    ":3: budget: set at least one of max_seconds": SMALL.replace("has_answer", "budget"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_pack_is_refused_with_its_cause(message):
    [problem] = problems(REFUSED[message])
    assert message in problem


def test_values_are_read_as_they_were_meant():
    text = """
        name: 2024
        version: 1.10
        select:
        pipeline:
          - name: no
            scorer: has_answer
            span_kind: tool
            run_if: true
            config:  # nothing yet
          - &base {name: b, scorer: contains, config: {text: [007, yes, 12:30, 2025-01-01, 1.50]}}
          - {<<: *base, name: c, config: {text: 404}}
          - {name: d, scorer: tool_usage, config: {required_tools: 010}}
        """
    pack = parse_pack(text, None)
    first, second, third, fourth = pack.stages
    assert (pack.name, pack.version, first.name, first.span_kind) == ("2024", "1.10", "no", "TOOL")
    assert second.arguments["text"] == ("007", "yes", "12:30", "2025-01-01", "1.50")
    assert (third.scorer.name, third.arguments["text"]) == ("contains", "404")
    assert fourth.arguments["required_tools"] == ("010",)


def test_a_pack_written_as_json_keeps_its_emoji():
    assert pack_of({"scorer": "has_answer"}, name="ok 👍").name == "ok 👍"


def test_unknown_keys_are_warnings_where_a_schema_version_is_declared():
    pack = parse_pack(SMALL + "    config: {verbose: true}\nschema_version: 1.0\nautor: x\n", None)
    assert pack.warnings == [
        "<pack>:5: unknown key 'verbose' is ignored",
        "<pack>:7: unknown key 'autor' is ignored; did you mean 'author'?",
    ]


def test_the_fingerprint_follows_content_and_not_layout():
    def fingerprint(text):
        return parse_pack(text, None).fingerprint

    relaid = "# mine\npipeline: [{scorer: has_answer, name: 'a'}]\nname: café"
    assert fingerprint(relaid) == fingerprint(SMALL) != fingerprint(SMALL + "    sample: 0.5")
    assert fingerprint(SMALL + "version: 1.10") != fingerprint(SMALL + "version: 1.1")


def test_a_stage_needs_those_that_can_stop_it_and_those_it_mentions():
    pack = pack_of(
        {"scorer": "has_answer", "on_fail": "stop"},
        {"scorer": "fuzzy_match"},
        {"scorer": "no_errors"},
        {"scorer": "no_loops", "run_if": "fuzzy_match.passed"},
        {"scorer": "no_loops", "run_if": "item.scores[-1].passed"},
    )
    needs = [" ".join(sorted(stage.needs)) for stage in pack.stages]
    assert needs == ["", "s0", "s0", "s0 s1", "s0 s1 s2 s3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, monkeypatch, encoding):
    (tmp_path / "p.yaml").write_text(SMALL, encoding=encoding, newline="\r\n")
    monkeypatch.chdir(tmp_path)
    pack = load_pack("p.yaml")
    assert (pack.name, pack.source.path) == ("café", tmp_path / "p.yaml")
    assert parse_pack(pack.source.text, pack.source.path).fingerprint == pack.fingerprint


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "old.yaml").write_text(SMALL, encoding="cp1252")
    for source, message in [
        (tmp_path / "old.yaml", "old.yaml:1: this is not UTF-8"),
        (tmp_path, "cannot be read as a pack"),
        ("agent_health", "did you mean 'agent-health'"),
        (tmp_path / "agent-helth", "did you mean 'agent-health'"),  # as a file of settings gives it
        (tmp_path / "olde.yaml", "did you mean 'old.yaml'"),
    ]:
        with pytest.raises(PackError, match=message):
            load_pack(source)


@pytest.mark.parametrize("name", builtin_packs())
def test_built_in_packs_load_without_the_large_libraries(name):
    script = f"""
import sys
import spanscore.evals.pipeline, spanscore.evals.selection
pack = spanscore.evals.packs.load_pack({name!r})
print(pack.name, pack.warnings, {{"duckdb", "pyarrow"}} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == f"{name} [] set()"


WORDS = st.sampled_from(
    [
        *("name", "scorer", "config", "run_if", "on_fail", "sample", "span_kind", "gate", "level"),
        *("text", "mode", "pattern", "max_tokens", "min_usage_count", "required_tools", "", "("),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
MAPPINGS = st.dictionaries(WORDS, VALUES, max_size=2)


@given(st.sampled_from(["contains", "regex", "budget", "tool_usage"]), MAPPINGS, MAPPINGS, MAPPINGS)
def test_any_values_give_a_pack_or_a_pack_error(scorer, config, stage, top):
    pipeline = [{"name": "a", "scorer": scorer, "config": config, **stage}]
    message = ""
    try:
        parse_pack(json.dumps({"name": "x", "pipeline": pipeline, **top}), None)
    except PackError as error:
        message = str(error)
    assert "cannot be configured" not in message
    assert all(line.startswith("<pack>:1: ") for line in message.splitlines())
