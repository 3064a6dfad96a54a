import json
import subprocess

import pytest

from spanscore import evaluate
from tests.command import command
from tests.judging import asking_pack, write_rows
from tests.model_server import ModelServer, completion
from tests.support import program

SAVE, USE = ("--save-baseline", "base.json"), ("--baseline", "base.json")


def differing(old, new):
    old, new = (run["manifest"]["fingerprints"] for run in (old, new))
    return {axis for axis in old if old[axis] != new[axis]}


def test_fingerprints_go_by_content(suite):
    first = suite.run("a=p b=f")
    checks, pack = suite.folder / "checks.py", suite.folder / "pack.yaml"
    checks.write_text(f"# A comment.\n{checks.read_text()}")
    pack.write_text(f"# Another.\n{pack.read_text()}")
    assert differing(first, suite.run("b=f a=p")) == set()
    assert differing(first, suite.run("a=p b=p")) == {"data"}
    checks.rename(suite.folder / "moved.py")
    pack.write_text(pack.read_text().replace("checks.py", "moved.py"))
    assert differing(first, suite.run("a=p b=f")) == {"pack"}


def test_changed_scoring_is_refused_unless_allowed(suite):
    suite.run("a=p", *SAVE)
    checks = suite.folder / "checks.py"
    checks.write_text(checks.read_text().replace('== "p"', '!= "f"'))
    assert "stage first scorer changed" in suite.attempt("a=p", *USE, expect=2).stderr
    allowed = suite.run("a=p", *USE, "--allow-changed-scoring")
    assert allowed["baseline"]["changes"] == ["scoring: stage first scorer changed"]
    assert "scored differently" in command("compare", "latest~1", "latest", expect=2).stderr
    command("compare", "latest~1", "latest", "--allow-changed-scoring")


def test_a_rubric_counts_by_what_its_file_holds(suite):
    stage = {"name": "quality", "scorer": "rubric", "config": {"file": "rubric.json"}}
    suite.pack(pipeline=[stage], judge="mock")
    (suite.folder / "rubric.json").write_text('[{"id": "clear"}]')
    suite.run("a=p", *SAVE)
    (suite.folder / "rubric.json").write_text('[{"id": "short"}]')
    assert "stage quality config file changed" in suite.attempt("a=p", *USE, expect=2).stderr


def test_a_pack_that_is_edited_wants_a_new_version(suite):
    suite.run("p")
    assert suite.run("p", "--min-pass-rate", 0.5, "--judge", "mock")["warnings"] == []
    assert "still version 1.0" in suite.pack(description="new").run("p")["warnings"][0]
    assert suite.pack(description="newer", version="1.1").run("p")["warnings"] == []


def test_a_silent_change_of_the_judges_model_shows_once_it_is_asked_again(suite, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    served = ["gpt-4o-mini-2024"]
    with ModelServer(lambda _: completion("yes", model=served[0])) as model:
        pack = asking_pack(suite.folder, model.url, seed=7, api_key="sk-not-to-be-stored")
        words = "run", pack, write_rows(suite.folder / "rows.csv", 2)
        command(*words, *SAVE)
        served[0] = "gpt-4o-mini-2026"
        command(*words, *USE)
        refusal = command(*words, *USE, "--no-cache", expect=2).stderr
    assert "reported model went from gpt-4o-mini-2024 to gpt-4o-mini-2026" in refusal
    saved = (suite.folder / "base.json").read_text()
    assert "sk-not" not in saved
    judge = json.loads(saved)["manifest"]["facts"]["scoring"]["stage asks"]["judge"]
    assert (judge["seed"], judge["temperature"]) == (7, 0)


def test_repeats_are_not_taken_from_the_cache(tmp_path):
    with ModelServer(lambda _: completion("yes")) as model:
        pack = asking_pack(tmp_path, model.url, api_key="unused")
        evaluate(pack, write_rows(tmp_path / "rows.csv", 2), repeats=3)
    assert len(model.requests) == 6


@pytest.mark.parametrize(
    ("changed", "axis"),
    [({"prompt": "Be kind."}, "prompts"), ({"model": {"model": "mock", "seed": 1}}, "target")],
)
def test_a_changed_target_is_named_and_is_no_change_of_scoring(suite, changed, axis):
    target = {"prompt": "Be brief.", "model": "mock"}
    keys = {"pipeline": [{"name": "said", "scorer": "regex", "config": {"pattern": "mock"}}]}
    first = suite.pack(target=target, **keys).run("a=", *SAVE)
    second = suite.pack(target=target | changed, **keys).run("a=", *USE)
    assert differing(first, second) == {"pack", axis}


def test_the_commit_is_recorded(suite):
    def git(*words):
        who = "-c", "user.name=test", "-c", "user.email=test@example.com"
        return subprocess.check_output([program("git"), *who, *words], text=True).strip()

    git("init", "--quiet", "--initial-branch", "trunk")
    assert suite.run("p")["manifest"]["git"] is None
    git("add", "pack.yaml")
    git("commit", "--quiet", "--message", "First")
    state = {"commit": git("rev-parse", "HEAD"), "branch": "trunk", "dirty": False}
    assert suite.run("p")["manifest"]["git"] == state
    assert suite.pack(2).run("pp")["manifest"]["git"] == state | {"dirty": True}
