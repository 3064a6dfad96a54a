from textwrap import dedent

import pytest

from spanscore import Item
from spanscore.evals.packs import parse_pack
from spanscore.evals.pipeline import score_items
from tests.evals.support import pack_of, problems, run

THEIRS = {"schema_version": "1.0"}


def stage_of(config, scorer="llm_judge", **keys):
    return pack_of({"scorer": scorer, "config": config}, **keys).stages[0]


@pytest.mark.parametrize(
    ("config", "keys", "model"),
    [
        ({"provider": "google", "model": "gemini-2.5-pro"}, THEIRS, ["gemini/gemini-2.5-pro"]),
        ({"provider": "Anthropic", "model": "anthropic/claude"}, {}, ["anthropic/claude"]),
        ({"model": "gpt-4"}, THEIRS, ["openai/gpt-4"]),
        ({"model": "ollama/llama3"}, THEIRS, ["ollama/llama3"]),
        ({"provider": "openai", "model": "mock"}, THEIRS, ["mock"]),
        ({}, THEIRS, ["openai/gpt-4o"]),
        ({}, {**THEIRS, "judge": "mock"}, ["mock"]),
        ({"provider": "anthropic"}, THEIRS, []),
        ({}, {}, []),
    ],
)
def test_the_model_in_a_config_becomes_the_judge(config, keys, model):
    assert stage_of(config, **keys).judge.model == model


def test_their_defaults_give_way_to_what_is_written():
    judge = stage_of({"temperature": 0}, **THEIRS).judge
    assert (judge.temperature, judge.max_tokens) == (0, 1000)
    assert stage_of({}, "criteria_selection_judge", **THEIRS).judge.model == ["openai/gpt-4o-mini"]


def test_judge_model_replaces_the_default_and_gets_no_other_providers_key(monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL", "ollama/llama3")
    judge = stage_of({"api_key": "for-openai"}, **THEIRS).judge
    assert (judge.model, judge.api_key) == (["ollama/llama3"], None)
    assert stage_of({"model": "gpt-4"}, **THEIRS).judge.model == ["openai/gpt-4"]


def test_a_generators_provider_joins_its_model():
    block = {"provider": "google", "model": "gemini-2.5-pro"}
    generation = {"mode": "generate_outputs", "data_generator_llm": block, "context_template": "x"}
    pack = pack_of({"scorer": "exact_match"}, generation=generation, **THEIRS)
    actor = pack.generation.data_generator_llm
    assert (actor.model, actor.temperature, pack.warnings) == (["gemini/gemini-2.5-pro"], 0.7, [])


def test_problems_keep_their_lines():
    found = problems(
        """\
        name: p
        pipeline:
          - name: a
            scorer: structured_llm_judge
            judge: {seed: 1}
            config:
              seed: 2
              temperature: 9
        reporting: {format: htlm}
        """
    )
    assert [line.split(":")[1] for line in found] == ["6", "7", "8", "9"]
    assert found[-1].endswith("did you mean 'html'?")


def test_single_braces_are_filled_and_other_braces_left():
    text = '{input} {{ output }} {{output}} {metadata[a b]} {other} {"got": {output}}'
    pack = pack_of({"scorer": "llm_judge", "config": {"user_prompt_template": text}}, **THEIRS)
    item = Item(input="{output}", output="o", metadata={"a b": "m"})
    rendered = pack.stages[0].arguments["user_prompt_template"].render(item)
    assert rendered == '{output} o o m {other} {"got": o}'
    assert "{input} has single braces" in pack.warnings[0]


def test_a_bare_word_names_no_template():
    reporting = {"format": "HTML", "template": "detailed", "output_path": "r.html"}
    pack = pack_of({"scorer": "exact_match"}, reporting=reporting)
    assert dict(pack.reporting) == {"format": "html", "template": None, "output_path": "r.html"}
    assert pack.warnings == []


def test_a_condition_can_name_a_scorer_that_was_rewritten():
    text = """\
        name: p
        pipeline:
          - {name: Any case, scorer: case_insensitive_exact_match}
          - {name: strict, scorer: exact_match}
          - {name: after, scorer: has_answer, run_if: case_insensitive_exact_match.passed}
        """
    [rows] = score_items(parse_pack(dedent(text), None), [Item(output="A", expected_output="a")])
    assert [row.outcome for row in rows] == ["passed", "failed", "passed"]


@pytest.mark.parametrize(("trailing", "outcome"), [(True, "passed"), (False, "failed")])
def test_normalized_exact_match(trailing, outcome):
    item = Item(output=" It’s  “FINE”!? ", expected_output='it\'s "fine"')
    result = run("normalized_exact_match", item, ignore_trailing_punctuation=trailing)
    assert result.outcome == outcome


@pytest.mark.parametrize("stages", [["plan", "tool"], ["plan"]])
def test_tool_usage_reads_an_embedded_trace_in_their_packs(stages):
    item = Item(metadata={"otel_trace": {"steps": [{"stage": stage} for stage in stages]}})
    pack = pack_of({"scorer": "tool_usage", "config": {"expected_tools": "tool"}}, **THEIRS)
    [[result]] = score_items(pack, [item])
    assert (result.score, result.blamed_span_id) == (len(stages) - 1, None)


@pytest.mark.parametrize("odd", [7, "text", [1], {"model": {}, "config": 3, "type": []}])
@pytest.mark.parametrize("key", ["ingestion", "generation", "pipeline", "config", "judge"])
def test_what_is_malformed_is_a_problem_and_no_crash(key, odd):
    stage = {"scorer": "llm_judge", "on_fail": "never"}
    in_stage = key in ("config", "judge")
    pack = {"name": "p", **THEIRS, "pipeline": [{**stage, key: odd} if in_stage else stage]}
    assert problems(str(pack if in_stage else {**pack, key: odd}))
