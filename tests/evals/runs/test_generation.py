import json

import pytest

import spanscore
from spanscore import Item
from tests.agents import write_pack
from tests.judging import prompt_of
from tests.model_server import ModelServer, Reply, completion

ITEMS = [
    Item(input="Capital of Peru?", expected_output="Lima"),
    Item(input="2+2?", expected_output="four"),
]


def generate(folder, script, items=ITEMS, *, context=None, **generation):
    with ModelServer(script) as model:
        actor = {"model": "openai/actor", "api_base": model.url}
        pack = {
            "name": "p",
            "generation": {"mode": "generate_outputs", "data_generator_llm": actor, **generation},
            "pipeline": [{"name": "same", "scorer": "exact_match"}],
        }
        run = spanscore.evaluate(write_pack(folder, json.dumps(pack)), items, context=context)
    return run, [request.body for request in model.requests]


def test_the_actor_sees_the_context_and_the_input_but_not_the_expected_answer(tmp_path):
    (tmp_path / "idea.md").write_text("Be brief.")
    run, requests = generate(
        tmp_path, lambda _: completion(" Lima\n"), context=tmp_path / "idea.md"
    )
    assert sorted([m["content"] for m in request["messages"]] for request in requests) == [
        ["Be brief.", "2+2?"],
        ["Be brief.", "Capital of Peru?"],
    ]
    assert [row.outcome for [row] in run.results.values()] == ["passed", "failed"]
    assert run.scored[0].item.metadata == {"output_generated_by": "openai/actor"}


@pytest.mark.parametrize(
    "reply",
    [
        completion(""),
        completion("It is", finish="length"),
        Reply({"error": {"message": "no"}}, 400),
    ],
)
def test_a_failed_generation_is_an_error_and_no_answer(tmp_path, reply):
    run, _ = generate(tmp_path, lambda _: reply)
    assert (run.totals.errors, run.scored[0].item.output) == (2, None)


def test_outputs_follow_a_schema_or_are_errors(tmp_path):
    def script(request):
        peru = any("Peru" in message["content"] for message in request["messages"])
        return completion('```json\n{"n": 1}\n```' if peru else '{"n": "one"}')

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    run, _ = generate(tmp_path, script, output_schema=schema)
    assert [one.item.output for one in run.scored] == ['{"n": 1}', None]
    assert "n: 'one' is not of type 'integer'" in run.scored[1].results[0].reason


def test_meta_prompting_writes_the_system_prompt_once(tmp_path):
    (tmp_path / "idea.md").write_text("It knows boats.")
    _, requests = generate(
        tmp_path,
        lambda request: completion("Be a pirate." if "boats" in prompt_of(request) else "Arr"),
        ITEMS[:1],
        context=tmp_path / "idea.md",
        use_meta_prompting=True,
        data_generation_template="Q: {{ item.input }}",
    )
    assert [m["content"] for m in requests[1]["messages"]] == [
        "Be a pirate.",
        "Q: Capital of Peru?",
    ]


def test_expected_outputs_are_written_and_not_scored(tmp_path):
    bare = [Item(input="Hi")]
    run, _ = generate(
        tmp_path, lambda _: completion("Hello"), bare, mode="generate_expected_outputs"
    )
    assert (list(run.stages), run.scored[0].item.expected_output) == (["generation"], "Hello")


def test_a_samples_earlier_messages_reach_the_actor(tmp_path):
    messages = [{"role": "system", "content": "In French."}, {"role": "user", "content": "Yes"}]
    (tmp_path / "s.jsonl").write_text(json.dumps({"input": messages, "ideal": "Oui"}))
    run, [request] = generate(tmp_path, lambda _: completion("Oui"), tmp_path / "s.jsonl")
    assert (request["messages"], run.pass_rate) == (messages, 1)


def test_a_model_finds_the_claims_of_a_page(tmp_path):
    (tmp_path / "wiki").mkdir()
    (tmp_path / "wiki" / "peru.md").write_text("# Peru\n\nIts capital is Lima, by the sea.\n")
    claims = ["Peru's capital is Lima.", "Lima is by the sea."]
    reply = completion(json.dumps({"claims": claims}))
    run, _ = generate(tmp_path, lambda _: reply, tmp_path / "wiki", mode="find_claims")
    assert {item.id: item.output for item, _ in run.scored} == {
        "peru.md#1": claims[0],
        "peru.md#2": claims[1],
    }
