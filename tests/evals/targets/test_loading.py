import json
import sys

import pytest

from spanscore.evals.packs import load_pack
from tests.evals.support import problems
from tests.evals.targets.agents import FUNCTION, write


@pytest.mark.parametrize(
    ("target", "told"),
    [
        ("{command: a, url: 'http://a'}", "choose one of command and url"),
        ("{comand: a}", "did you mean 'command'"),
        ("{function: agent.py}", "write FILE.py:FUNCTION or MODULE:FUNCTION"),
        ("{function: 'absent.py:answer'}", "there is no such file"),
        ("{command: []}", "the command is empty"),
        ('{command: "a \'b"}', "no closing quotation"),
        ("{command: [a, '{{ input }}']}", "gets the input on standard input"),
        ("{command: 'a | jq .b'}", "no shell is there to read '|'"),
        ("{command: 'cd a && b'}", "no shell is there to read '&&'"),
        ("{command: 'a 2>/dev/null'}", "no shell is there to read '2>'"),
        ("{command: 'A=1 b'}", "no shell is there to read 'A='"),
        ("{command: a, headers: {a: b}}", "headers is for a target with a url"),
        ("{model: mock, port: 1}", "port is for a target with a command or a url"),
        ("{url: 'localhost:8000'}", "has to start with http://"),
        ("{url: 'http://a', body: '{\"q\": {{ input }}}'}", "each template in quotes"),
        ("{url: 'http://a', body: {q: '{{ input'}}", "body: line 1 of the template"),
        ("{prompt: {file: a, ref: b}}", "one of text, file and ref"),
        ("{prompt: {ref: b}}", "ref needs a registry"),
        ("{prompt: '{% what %}'}", "{% raw %}"),
        ("{model: mock}\ngeneration: {mode: generate_outputs}", "drop one of them"),
    ],
)
def test_a_mistake_is_told_with_its_line(tmp_path, target, told):
    text = f"name: p\npipeline: [{{name: s, scorer: has_answer}}]\ntarget: {target}"
    [problem] = problems(text, tmp_path / "pack.yaml")
    assert "pack.yaml:3: " in problem
    assert told in problem


def test_what_is_quoted_in_a_command_is_an_argument(tmp_path):
    pack = write(tmp_path, {"command": """sh -c 'a | b' "c; d" \\| --to=http://e?f=1&g"""})
    assert load_pack(pack).target.arguments[2:] == ["a | b", "c; d", "|", "--to=http://e?f=1&g"]


def test_the_agent_is_known_by_content_but_is_not_run_and_is_no_part_of_the_pack(tmp_path):
    def load(folder, tools="x = 1", prompt="Be kind."):
        (folder := tmp_path / folder).mkdir()
        (folder / "tools.py").write_text(tools)
        (folder / "prompt.md").write_text(prompt)
        (folder / "checks.py").write_text("ok = lambda item: True")
        target = {**FUNCTION, "prompt": {"file": "prompt.md"}, "settings": {"mode": "cli"}}
        stages = [{"name": "ok", "scorer": "checks.py:ok"}]
        return load_pack(write(folder, target, "from tools import x\nraise OSError", stages))

    first, same, other = load("a"), load("b", "x  =  1  # one"), load("c", "x = 2", "Be curt.")
    facts = first.target.facts
    assert list(facts) == ["function", "setting mode", "agent.py", "tools.py"]
    assert same.target.facts == facts
    assert [name for name in facts if other.target.facts[name] != facts[name]] == ["tools.py"]
    assert (first.prompts, other.prompts) == ({"prompt": "Be kind."}, {"prompt": "Be curt."})
    assert first.fingerprint == other.fingerprint
    assert first.stages[0].definition == other.stages[0].definition


@pytest.mark.parametrize(
    "target",
    [
        {"command": [sys.executable, "FOLDER/agent.py", "--api-key", "SECRET", "--in=FOLDER/x"]},
        {"command": "agent --token SECRET --password=SECRET"},
        {"url": "http://me:SECRET@localhost/chat?mode=a&key=SECRET", "body": {"token": "SECRET"}},
        {"url": "http://localhost", "headers": {"Authorization": "Bearer SECRET"}},
        {**FUNCTION, "settings": {"db": {"password": "SECRET"}, "data": "FOLDER/x"}},
    ],
)
@pytest.mark.parametrize("secret", ["hush", "a-long-made-up-secret"])
def test_no_secret_is_kept_and_no_fact_holds_an_absolute_path(tmp_path, target, secret):
    def load(secret):
        written = json.dumps(target).replace("SECRET", secret).replace("FOLDER", str(tmp_path))
        return load_pack(write(tmp_path, json.loads(written)))

    pack, facts = load(secret), json.dumps(load(secret).target.facts)
    assert secret not in facts + pack.text + repr(pack)
    assert str(tmp_path) not in facts
    assert sys.prefix not in facts
    assert load(f"{secret}2").fingerprint == pack.fingerprint


def test_a_pack_that_extends_another_runs_the_target_where_it_lies(tmp_path):
    write(tmp_path, {"command": "python agent.py"})
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "pack.yaml").write_text("name: child\nextends: ../pack.yaml")
    assert load_pack(tmp_path / "below" / "pack.yaml").target.folder.resolve() == tmp_path
