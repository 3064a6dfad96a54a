"""A pack from the browser has no Python, command, file, variable or address of its own."""

import json

import pytest

from spanscore.errors import PackError
from spanscore.evals.item import Item
from spanscore.evals.packs import Overrides, builtin_packs, typed_pack
from spanscore.evals.packs.confinement import check_model
from spanscore.evals.packs.finding import read_pack
from spanscore.evals.pipeline import score_items
from spanscore.evals.template import Template
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.agents import whole
from tests.model_server import ModelServer

CONFINED = Overrides(confined=True)
STAGE = "pipeline: [{name: s, scorer: has_answer}]\n"
JUDGED = "pipeline: [{name: s, scorer: llm_judge, %s}]\n"
GENERATES = "generation: {mode: generate_outputs, %s}\n" + STAGE
NO_FILE, NO_ADDRESS, NO_MODEL = "not in a file", "send data to an address", "cannot use"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """All that the packs name is there to be found, and running the Python leaves a mark."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("open('ran', 'w').close()\ndef f(item): return True\n")
    (tmp_path / "base.yaml").write_text(f"name: base\n{STAGE}")
    (tmp_path / "gold.csv").write_text("input,expected_output\na,b\n")
    (tmp_path / "secret.json").write_text('{"const": "the secret"}')
    yield
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("pipeline: [{name: s, scorer: 'own.py:f'}]", NO_FILE),
        ("pipeline: [{name: s, scorer: 'os:system'}]", "FILE.py:FUNCTION"),
        ("pipeline: [{name: s, scorer: !!python/name:os.system ''}]", "as a tag"),
        ("aggregators: [{name: 'own.py:f'}]\n" + STAGE, NO_FILE),
        ("ingestion: {type: 'own.py:f'}\n" + STAGE, NO_FILE),
        ("ingestion: {type: ' python', config: {script_path: own.py}}\n" + STAGE, "run Python"),
        ("ingestion: {type: bbq_path_file, config: {pack_folder: .}}\n" + STAGE, "read a folder"),
        ("extends: base.yaml", NO_FILE),
        ("extends: ../packs/rag", NO_FILE),
        ("references: {file: gold.csv}\n" + STAGE, NO_FILE),
        ("prompts: {registry: base.yaml}\n" + STAGE, NO_FILE),
        ("target: {prompt: {file: gold.csv}}\n" + STAGE, NO_FILE),
        ("reporting: {template: secret.json}\n" + STAGE, NO_FILE),
        ("pipeline: [{name: s, scorer: rubric, config: {file: gold.csv}}]", NO_FILE),
        ("reporting: {output_path: out.md}\n" + STAGE, "write a file"),
        ("target: {function: 'own:f'}\n" + STAGE, "run Python"),
        ("target: {command: touch ran}\n" + STAGE, "run a command"),
        ("metadata: &t {command: [touch, ran]}\ntarget: {<<: *t}\n" + STAGE, "run a command"),
        ("target: {url: '${HOME}'}\n" + STAGE, NO_ADDRESS),
        ("target: {headers: {a: '${HOME}'}}\n" + STAGE, "read the environment"),
        ("matrix: {judge.api_base: [x]}\n" + STAGE, "have a matrix"),
        ("judge: {api_base: x}\n" + STAGE, NO_ADDRESS),
        ('judge: {"api\\x5fbase": x}\n' + STAGE, NO_ADDRESS),
        ("metadata: &j {api_base: x}\njudge: *j\n" + STAGE, NO_ADDRESS),
        ("extends: rag\npipeline: [{name: grounded, judge: {api_base: x}}]", NO_ADDRESS),
        ("extends: rag\npipeline: [{name: grounded, config: {api_base: x}}]", "unknown key"),
        (JUDGED % "judge: {api_base: x}", NO_ADDRESS),
        (JUDGED % "config: {api_base: x}", NO_ADDRESS),
        ("schema_version: '1.0'\n" + JUDGED % "config: {api_base: x}", NO_ADDRESS),
        (GENERATES % "data_generator_llm: {api_base: x}", NO_ADDRESS),
        (GENERATES % "prompt_generator_llm: {api_base: x}", NO_ADDRESS),
        ("target: {prompt: hi, model: {api_base: x}}\n" + STAGE, NO_ADDRESS),
        ('judge: {api_key: "\\x61nother-account"}\n' + STAGE, "take the key out"),
        ("judge: vllm/a/b\n" + STAGE, NO_MODEL),
        ("judge: {model: [mock, vllm/a]}\n" + STAGE, NO_MODEL),
        ("judge: {embedding_model: local/folder}\n" + STAGE, NO_MODEL),
        (JUDGED % "config: {provider: VLLM, model: a}", NO_MODEL),
        (GENERATES % "data_generator_llm: {provider: petals, model: a}", NO_MODEL),
        ("target: {prompt: hi, model: replicate/someone/theirs}\n" + STAGE, NO_MODEL),
    ],
)
def test_it_is_refused_with_the_line(keys, told):
    with pytest.raises(PackError, match=rf"<pack>:\d+: .*{told}"):
        typed_pack(f"name: p\n{keys}", CONFINED)


@pytest.mark.parametrize(
    "name",
    [
        "huggingface/http://127.0.0.1:1",
        "oobabooga/http://127.0.0.1:1",
        "http://127.0.0.1:1",
        "local/folder",
        "vllm/someone/model",
        "github_copilot/gpt-4o",
        "baseten/abcd1234",
        "dotprompt/file",
        "database/x",  # which would read DATABASE_BASE_URL
        "gemini/../x",
        "gemini/x?key=y",
        "vertex_ai/agent_engine/projects/theirs/locations/x/reasoningEngines/1",
        "bedrock/arn:aws:bedrock:us-east-1:1:imported-model/x",
        "theirs:" + "a" * 64,
    ],
)
def test_a_name_that_picks_where_a_model_runs(name, monkeypatch):
    with pytest.raises(PackError, match="cannot be used here"):
        check_model(name)
    monkeypatch.setenv("JUDGE_MODEL", name)  # whoever started the server may choose it
    check_model(name)


def test_what_is_allowed():
    names = "mock gpt-4o google/gemini-2.5-flash ollama/llama3.2:3b openai/Qwen/Qwen3-8B"
    for name in [*names.split(), "bedrock/us.anthropic.claude-v2:0"]:
        pack = typed_pack(f"name: p\njudge: {name}\n" + JUDGED % "config: {}", CONFINED)
        assert [model.name for model in pack.stages[0].models] == [name]
    for name in builtin_packs():
        assert typed_pack(read_pack(name), CONFINED).name == name
        assert typed_pack(f"name: p\nextends: {name}", CONFINED).stages
    assert typed_pack("name: p\nextends: base.yaml", Overrides()).stages  # with trust


def outcome(scorer, config, output="Done."):
    text = json.dumps(
        {"name": "p", "pipeline": [{"name": "s", "scorer": scorer, "config": config}]}
    )
    try:
        pack = typed_pack(text, CONFINED)
    except PackError as error:
        return "refused", str(error)
    [[result]] = score_items(pack, [Item.of(Trace(Batch(whole(1, output))))])
    return result.outcome, result.reason


@pytest.mark.parametrize(
    "query",
    [
        "select content as reason from read_text('secret.json')",
        "select * from 'secret.json'",
        "select * from query('select * from read_text(''secret.json'')')",
        "select getenv('A_VARIABLE') as reason",
        "copy (select 1) to 'ran'",
    ],
)
def test_sql_reaches_no_file_or_variable(query, monkeypatch):
    monkeypatch.setenv("A_VARIABLE", "the secret")
    found, reason = outcome("sql", {"query": query})
    assert found == "refused"
    assert "the secret" not in reason


def test_a_schema_fetches_nothing(tmp_path):
    with ModelServer(lambda request: {}) as server:
        connections = []
        server.verify_request = lambda *request: connections.append(request)
        for reference in (server.url, (tmp_path / "secret.json").as_uri(), "secret.json"):
            found, reason = outcome("valid_json", {"schema": {"$ref": reference}}, '"the secret"')
            assert found in ("refused", "error")
            assert "not inside it" in reason
    assert connections == []


@pytest.mark.parametrize(
    "template",
    [
        "{{ cycler.__init__.__globals__.os.environ }}",
        "{{ lipsum | attr('__globals__') }}",
        "{{ '{0.__globals__}'.format(lipsum) }}",
        "{% include 'secret.json' ignore missing %}",
    ],
)
def test_a_template_reaches_no_python_or_file(template):
    try:
        rendered = Template(template).render(Item(id="1"))
    except Exception as error:
        rendered = "" if "cannot be filled in" in str(error) else error
    assert rendered == ""
