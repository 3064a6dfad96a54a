import re
from textwrap import dedent

import pytest

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.campaigns.plan import plan
from spanscore.evals.packs import Overrides, load_pack, matrix
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.source import Files, Surroundings
from spanscore.evals.runs.job import Job
from tests.evals.campaigns.support import write_suite
from tests.support import ROOT

HEAD = """\
name: p
target: {function: "bot.py:answer", settings: {mode: fast}}
judge: {model: openai/a, api_base: "http://127.0.0.1:1", api_key: sk-0123456789abcdef, seed: 1}
pipeline:
  - {name: near, scorer: fuzzy_match, config: {threshold: 0.5, algorithm: ratio}}
  - {name: tone, scorer: llm_judge, config: {criteria: Polite.}}
matrix:
"""
MODEL_HEAD = "name: p\npipeline: [{name: s, scorer: has_answer}]\n"


@pytest.fixture
def write(tmp_path):
    (tmp_path / "bot.py").write_text("def answer(question, settings): return ''")
    (tmp_path / "warm.md").write_text("Be warm.")
    write_suite(tmp_path / "refunds.csv", 1)

    def written(axes, head=HEAD):
        lines = "".join(f"  {line}\n" for line in dedent(axes).strip().splitlines())
        (tmp_path / "pack.yaml").write_text(head + lines)
        return tmp_path / "pack.yaml"

    return written


def cell(path, **variant):
    return load_pack(path, Overrides(variant=tuple(variant.items())))


def cells(path):
    return plan(Job(pack=str(path)), load_pack(path))


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        ("suite: refunds.csv", ["refunds.csv"]),
        ("model: [mock, {model: b, seed: 1}, {model: b, seed: 2}]", ["mock", "b-2", "b-3"]),
        ("model: {small: mock, large: {model: b}}", ["small", "large"]),
        (f"prompt: [{{file: warm.md}}, Hi, {'long ' * 20}]", ["warm.md", "Hi", "prompt-3"]),
        ("scoring: [{}, {judge: mock}, {without: tone}]", ["default", "mock", "scoring-3"]),
        ("version: [1.10, 1.2, no, null, [1]]", ["1.10", "1.2", "no", "default", "version-5"]),
        ("db: ['http://u:secret@h', 'http://h?key=abc']", ["db-1", "db-2"]),
    ],
)
def test_labels_are_given_or_derived_and_each_cell_has_its_own_fingerprint(write, axis, labels):
    path = write(axis)
    assert [list(found) for found in load_pack(path).matrix.values()] == [labels]
    assert len({one.pack.fingerprint for one in cells(path)}) == len(labels)


def test_a_cell_hands_its_choices_to_the_target(write):
    path = write("model: [a, b]\nprompt: {warm: {file: warm.md}, cold: Hm.}\nbrowser: [x, y]")
    pack = cell(path, browser="y", prompt="warm", model="b")
    assert (pack.target.model, pack.prompts, pack.matrix) == ("b", {"prompt": "Be warm."}, {})
    assert pack.target.spec.settings == {"mode": "fast", "browser": "y"}


def test_a_cell_does_not_change_with_the_others(write):
    before = cell(write("model: [a, b]"), model="a").fingerprint
    assert cell(write("model: [c, a]"), model="a").fingerprint == before


def test_a_variant_narrows_the_matrix(write):
    path = write("model: [a, b, c]\nbrowser: [x, y]")
    narrowed = load_pack(path, Overrides(variant=(("model", "c"), ("model", "a"))))
    assert narrowed.matrix == {"model": ("a", "c"), "browser": ("x", "y")}
    with pytest.raises(SpanscoreError, match="no axis 'models'; did you mean 'model'"):
        cell(path, models="a")
    with pytest.raises(SpanscoreError, match="no label 'z'; choose from x, y"):
        cell(path, browser="z")
    with pytest.raises(SpanscoreError, match="this pack has none"):
        cell("rag", model="a")


def test_a_scoring_changes_only_what_it_gives(write):
    path = write("""
        scoring:
          strict:
            judge: {temperature: 1}
            pipeline:
              - {name: near, config: {threshold: 0.9}}
              - {name: new, scorer: contains, config: {text: 1.10}}
          other: {pipeline: {name: near, scorer: exact_match}, without: tone}
        """)
    near, tone, new = cell(path, scoring="strict").stages
    assert (near.arguments["threshold"], near.arguments["algorithm"]) == (0.9, "ratio")
    assert (tone.judge.model, tone.judge.seed, tone.judge.temperature) == (["openai/a"], 1, 1)
    assert "1.10" in new.arguments["text"]
    assert [stage.scorer.name for stage in cell(path, scoring="other").stages] == ["exact_match"]


def test_a_key_stays_with_its_provider_and_out_of_what_is_stored(write):
    own = "{judge: {model: groq/c, api_key: gsk-0123456789abcdef}}"
    path = write(f"scoring: [{{judge: openai/b}}, {{judge: anthropic/b}}, {own}]")
    judges = [one.pack.stages[1].judge for one in cells(path)]
    assert [(judge.api_key, judge.api_base, judge.seed) for judge in judges] == [
        ("sk-0123456789abcdef", "http://127.0.0.1:1", 1),
        (None, None, 1),
        ("gsk-0123456789abcdef", None, 1),
    ]
    assert not any("0123456789" in one.pack.text + one.job.to_json() for one in cells(path))


@pytest.mark.parametrize("writer", ["", "generation: {mode: generate_outputs}\n"])
def test_a_model_axis_needs_no_target(write, writer):
    path = write("model: [mock, openai/b]", f"{MODEL_HEAD}{writer}matrix:\n")
    assert cell(path, model="openai/b").generation.data_generator_llm.model == ["openai/b"]


def test_a_scoring_changes_inherited_stages(write, tmp_path):
    write("scoring: {strict: {pipeline: [{name: near, config: {threshold: 0.9}}]}, usual: {}}")
    child = tmp_path / "child.yaml"
    child.write_text("name: c\nextends: pack.yaml\npipeline: [{name: own, scorer: has_answer}]")
    assert [one.pack.stages[0].arguments["threshold"] for one in cells(child)] == [0.9, 0.5]


def test_the_order_of_inherited_stages_follows_a_scoring_that_adds_and_drops():
    text = """
        pipeline: [{name: own}, {name: first}, {name: second}]
        gate: {stages: {first: {min_mean: 1}}}
        matrix: {scoring: {x: {without: first, pipeline: [{name: new, scorer: has_answer}]}}}"""
    document, order = Document(text, "pack.yaml"), [1, 2, 0]
    matrix.apply(document, (("scoring", "x"),), Surroundings(Files(), []), order)
    assert [document.data["pipeline"][n]["name"] for n in order] == ["second", "own", "new"]
    assert document.data["gate"] == {"stages": {}}


@pytest.mark.parametrize(
    ("axes", "line", "said"),
    [
        ("model: []", 8, "model is empty"),
        ("model:\n- a\n- a", 10, "this entry twice"),
        ("prompt: {file: warm.md}", 8, "one entry's keys"),
        ("scoring: {judge: {model: mock}}", 8, "one entry's keys"),
        ("suite:\n- refunds.csv\n- refund.csv", 10, "did you mean 'refunds.csv'"),
        ("suite: [[a, b]]", 8, "one data file"),
        ("api_key: [a, b]", 8, "named like a secret"),
        (f"a: {list(range(30))}\nb: {list(range(30))}", 7, "900 cells, and 500 is the most"),
        ("model:\n- a\n- model: b\n  temprature: 1", 11, "did you mean 'temperature'"),
        ("prompt:\n- Hi\n- {file: cold.md}", 10, "no such file"),
        ("scoring: [strict]", 8, "a scoring is a mapping"),
        ("scoring:\n  a: {}\n  b: {gate: {}}", 10, "cannot change 'gate'"),
        ("scoring:\n  a: {pipeline: [{name: ton}]}", 9, "did you mean 'tone'"),
        ("scoring:\n  a: {without: [ton]}", 9, "no stage 'ton' to drop"),
        ("scoring:\n- pipeline:\n  - name: near\n    config: {threshold: x}", 11, "threshold"),
        ("scoring:\n- without: near\n  pipeline:\n  - {name: tone, sample: 2}", 11, "sample"),
    ],
)
def test_a_mistake_in_any_cell_is_told_once_on_its_line(write, axes, line, said):
    with pytest.raises(PackError) as refusal:
        cells(write(axes))
    [problem] = str(refusal.value).splitlines()
    assert f"pack.yaml:{line}: " in problem
    assert said in problem


def test_a_free_axis_needs_something_to_take_it(write):
    assert "did you mean 'model'?" in load_pack(write("models: [a, b]")).warnings[0]
    assert load_pack(write("mode: [a, b]")).warnings == []
    with pytest.raises(PackError, match=r"yaml:4: .*no target could take it; did you mean 'model'"):
        load_pack(write("models: [a, b]", f"{MODEL_HEAD}matrix:\n"))
    prompted = MODEL_HEAD + "target: {model: mock, prompt: 'Be {{ settings.tone }}.'}\nmatrix:\n"
    assert len(cells(write("tone: [warm, cold]", prompted))) == 2
    with pytest.raises(PackError, match=r"yaml:6: no prompt uses the free setting 'size'"):
        cells(write("tone: [warm, cold]\nsize: [1, 2]", prompted))


def test_check_looks_into_every_cell_and_suite(write, command, tmp_path):
    assert "2 stages, 2 cells" in command("check", write("model: [a, b]")).stdout
    assert "cold.md" in command("check", write("prompt: [Hi, {file: cold.md}]"), expect=2).stderr
    (tmp_path / "broken.jsonl").write_text('{"input": "a"}\n{"input": \n')
    path = write("suite: [refunds.csv, broken.jsonl]")
    assert "broken.jsonl" in command("check", path, expect=2).stderr


def test_the_matrix_in_the_docs_compiles(write, tmp_path):
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/campaigns.md").read_text(), re.DOTALL)
    write_suite(tmp_path / "shipping.csv", 1)
    (tmp_path / "registry.yaml").write_text(
        "version: 1\nprompts: [{id: support.v1, path: warm.md}]"
    )
    assert len(cells(write("", text))) == 32
