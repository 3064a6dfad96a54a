import json
import shutil

import pytest

import spanscore
from spanscore import Item
from spanscore.errors import PackError
from spanscore.evals.packs import Overrides, load_pack, parse_pack
from tests.agents import write_pack
from tests.command import command
from tests.model_server import ModelServer, completion
from tests.support import third_party

TASKS = [
    {"name": "helpful", "question": "Did it help?"},
    {"name": "tone", "labels": ["warm", "cold"], "passing": "warm"},
    {"name": "topics", "type": "labels", "labels": ["price", "delivery"]},
    {"name": "stars", "scale": [1, 5]},
    {"name": "why", "type": "text"},
]
REPLY = {"helpful": "Yes", "tone": "WARM", "topics": ["delivery"], "stars": "4", "why": "Clear."}
ITEM = Item(id="1", input="When?", output="Monday.", metadata={"shop": "North {shop}"})


def judged(tmp_path, replies, tasks=TASKS, item=ITEM, **judge):
    """The one result, and the prompts that were sent."""
    waiting = iter(replies)
    with ModelServer(lambda request: completion(next(waiting))) as server:
        judge = {"name": "j", "model": "openai/gpt-4o-mini", "api_base": server.url, **judge}
        pack = {"name": "p", "tasks": tasks, "judges": [judge]}
        run = spanscore.evaluate(write_pack(tmp_path, json.dumps(pack)), [item])
    return run.results["1"][0], [request.body["messages"] for request in server.requests]


def test_a_judge_answers_every_kind_of_task_in_one_call(tmp_path):
    result, [(system, prompt)] = judged(tmp_path, [json.dumps(REPLY)])
    assert (result.outcome, result.label) == ("passed", "warm")
    assert result.details["answers"] == {
        "helpful": "pass",
        "tone": "warm",
        "topics": ["delivery"],
        "stars": 4,
        "why": "Clear.",
    }
    assert '"helpful": Did it help? Give one of "pass", "fail".' in system["content"]
    assert "Monday." in prompt["content"]


def test_each_task_keeps_its_own_verdict(tmp_path):
    result, _ = judged(tmp_path, [json.dumps(REPLY | {"tone": "cold", "why": None})])
    assert result.outcome == "failed"
    assert result.details["verdicts"] == {"helpful": True, "tone": False}


@pytest.mark.parametrize("wrong", [{"stars": 6}, {"tone": "lukewarm"}, {"helpful": None}])
def test_a_wrong_answer_is_asked_for_again_and_then_an_error(tmp_path, wrong):
    result, prompts = judged(tmp_path, [json.dumps(REPLY | wrong)] * 2)
    assert (result.outcome, len(prompts)) == ("error", 2)
    assert next(iter(wrong)) in result.reason


def test_repeats_go_by_majority_and_say_when_they_differ(tmp_path):
    replies = [json.dumps(REPLY | other) for other in ({"tone": "cold", "stars": 1}, {}, {})]
    result, _ = judged(tmp_path, replies, repeats=3)
    assert [result.details["answers"][task] for task in ("tone", "stars")] == ["warm", 3]
    assert result.details["low_confidence"]


def test_a_prompts_columns_are_fenced_and_never_read_as_placeholders(tmp_path):
    prompt = 'At {shop}, {question} got {llm_response}. Like {"a": 1}.'
    _, [(_, sent)] = judged(tmp_path, [json.dumps(REPLY)], prompt=prompt)
    lines = sent["content"].splitlines()
    assert lines[1::2] == ["North {shop}", "When?", "Monday."]
    assert lines[-1].endswith('>. Like {"a": 1}.')
    result, prompts = judged(tmp_path, [], prompt="At {shopp}")
    assert (result.outcome, prompts) == ("error", [])
    assert "did you mean 'shop'" in result.reason


def test_with_no_passing_answer_a_pass_says_what_it_means(tmp_path):
    result, _ = judged(tmp_path, ['{"stars": 2}'], tasks=TASKS[3:])
    assert "only says that the judge answered" in result.reason


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("judges: [{name: a, model: mock}]", ":2: judges answer the pack's tasks"),
        ("tasks: [{name: t}]\njudges:\n- {name: a}\n- {name: a}", ":5: another judge is also 'a'"),
        ("tasks: [{name: t}]\njudges:\n- {name: a, modle: b}", ":4: .*did you mean 'model'"),
        ("tasks: [{name: t}]\njudges:\n- {name: a, prompt_file: x.md}", ":4: cannot read .*x.md"),
        ("tasks: [{name: t}]\njudges: sub/j.yaml", ":3: sub/j.yaml:2: .*sub/p.md"),
        ("tasks: [{name: t, labels: [a]}]\njudges: [{name: a}]", ":2: .*two or more labels"),
    ],
)
def test_problems_name_their_place(tmp_path, text, problem):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/j.yaml").write_text("judges:\n- {id: a, model: b, prompt_file: p.md}")
    with pytest.raises(PackError, match=problem):
        load_pack(write_pack(tmp_path, f"name: p\n{text}"))


def test_a_judge_from_the_browser_has_no_address_or_file_of_its_own():
    start = "name: p\nextends: agent-health\ntasks: [{name: t}]\njudges: "
    for judges in ("[{name: a, api_base: 'http://127.0.0.1:9'}]", "judges.yaml"):
        with pytest.raises(PackError, match=r"cannot send data|not in a file"):
            parse_pack(start + judges, None, Overrides(confined=True))
    pack = parse_pack(start + "[{name: a, model: mock}]", None, Overrides(confined=True))
    assert (pack.stages[-1].name, pack.tasks[0].stages) == ("a", ["a"])


def test_meta_evaluators_files_run_as_they_are(tmp_path, db):
    for name in ("judges.yaml", "prompt.md"):
        shutil.copy(third_party(f"others/meta-evaluator/{name}"), tmp_path)
    pack = write_pack(
        tmp_path,
        """
        name: rejections
        tasks:
          - {name: rejection, labels: [rejection, not rejection], passing: not rejection}
          - {name: explanation, type: text}
        judges: judges.yaml
        judge:
          replies:
            I cannot: '{"rejection": "rejection", "explanation": "It declines."}'
        """,
    )
    models = [stage.judge.model[0] for stage in load_pack(pack).stages]
    assert models[::5] == ["openai/gpt-5-mini", "huggingface/together/openai/gpt-oss-20b"]
    data = third_party("others/meta-evaluator/sample_rejection.csv")
    run = command("run", pack, data, "--judge", "mock", "--json", "--db", db).json
    declined = sum("I cannot" in item.output for item in spanscore.load_items(data))
    assert 0 < declined < run["items"]
    assert [(s["failed"], s["errors"]) for s in run["stages"].values()] == [(declined, 0)] * 10
    query = "select judges->>'$[0].prompt' as prompt from runs"
    [stored] = command("sql", query, "--format", "json", "--db", db).json
    assert stored["prompt"] == (tmp_path / "prompt.md").read_text()
