"""Runs on datasets, by the real command."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from itertools import count

import pytest

from spanscore import evaluate
from tests.agents import whole, write_pack, write_traces
from tests.forking import Forked
from tests.judging import asking_pack, prompt_of, says_yes, write_rows
from tests.model_server import ModelServer, Reply
from tests.server import COMMAND, eventually, spanscore, sql


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(*words, expect=0):
    return json.loads(spanscore("run", *words, "--json", expect=expect).stdout)


def test_scorers_need_no_pack_and_their_results_read_back(tmp_path):
    (tmp_path / "d.csv").write_text("Ask;Said;Expected Output\n007;NA;NA\n=1+1;;2\n")
    scorers = "--scorer", "exact_match", "--scorer", "fuzzy_match"
    fields = "--field", "input=Ask", "--field", "Response=Said"
    first = summary(*scorers, "d.csv", *fields, "--export", "r.xlsx")
    assert (first["passed"], first["failed"]) == (1, 1)
    spanscore("show", first["run_id"], "--export", "r.csv")
    for exported in ("r.xlsx", "r.csv"):
        assert summary(*scorers, exported)["stages"] == first["stages"]
    assert sql("spanscore.duckdb", "select distinct input, output from items order by 1") == [
        {"input": "007", "output": "NA"},
        {"input": "=1+1", "output": None},
    ]
    assert "reads" in spanscore("run", *scorers, "r.csv", "--export", "r.csv", expect=2).stderr


def test_a_bad_row_is_named_and_the_rest_are_scored_first(tmp_path):
    (tmp_path / "d.jsonl").write_text('{"input": "a", "output": "b"}\n{oops\n')
    done = spanscore("run", "--scorer", "has_answer", "d.jsonl", "--json", expect=2)
    assert (json.loads(done.stdout)["passed"], "d.jsonl:2" in done.stderr) == (1, True)


def test_ingesters_aggregators_and_answers_that_exist_already(tmp_path):
    checks = """
        def lines(path, *, prefix: str):
            return ({"input": prefix + line, "n": line} for line in path.read_text().split())

        def inputs(scored):
            return {"all": [item.input for item, _ in scored]}
    """
    pack = """
        name: p
        ingestion: {type: "checks.py:lines", config: {prefix: "#"}, key: n}
        pipeline: [{name: s, scorer: has_answer}]
        aggregators: [{name: "checks.py:inputs"}]
    """
    (tmp_path / "d.txt").write_text("1 2 3")
    (tmp_path / "o.csv").write_text("n,output\n3,\n1,yes\n9,spare\n")
    run = summary(write_pack(tmp_path, pack, checks), "d.txt", "--outputs", "o.csv")
    assert (run["passed"], run["failed"], run["skipped"]) == (1, 1, 1)
    assert run["aggregates"] == {"inputs": {"all": ["#1", "#2", "#3"]}}
    assert run["warnings"] == ["No item has the id of 1 output."]


@pytest.mark.parametrize("words", [["exact_match"], ["llm_judge", "--judge", "mock"]])
def test_a_run_with_no_real_model_never_imports_litellm(tmp_path, words):
    (tmp_path / "d.csv").write_text("input,output,expected_output\na,b,b\n")
    words = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "d.csv", "--scorer", *words]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert ("duckdb" in done.stderr, "litellm" in done.stderr) == (True, False)


def test_a_dry_run_calls_nothing_and_a_costly_run_asks_first(tmp_path):
    (tmp_path / "d.csv").write_text(
        "input,output\n" + "".join(f"q,{n:>50000}.\n" for n in range(40))
    )
    with ModelServer(says_yes) as model:
        pack = asking_pack(tmp_path, model.url, "openai/gpt-4o")
        plan = summary(pack, "d.csv", "--dry-run")
        refusal = spanscore("run", pack, "d.csv", expect=2)
    assert (plan["calls"], plan["first_prompt"][0]["content"].strip()) == (40, "0.")
    assert 1 < plan["likely_usd"] < plan["at_most_usd"]
    assert ("--yes" in refusal.stderr, model.requests) == (True, [])
    assert sql("spanscore.duckdb", "from runs") == []


def test_a_killed_run_is_resumed_through_rate_limits_and_timeouts(tmp_path, db):
    arrivals = count()

    def unreliable(request):
        number = next(arrivals)
        if number % 41 == 7:
            return Reply({"error": {"message": "slow down"}}, 429, {"Retry-After": "0"})
        return Reply(says_yes(request), delay=60 if number % 97 == 50 else 0.02)

    with ModelServer(unreliable) as model:
        pack = asking_pack(tmp_path, model.url, timeout=2)
        words = "run", pack, write_rows(tmp_path / "d.csv", 500), "--db", db
        with Forked(words, os.devnull, os.devnull):
            eventually(lambda: len(model.requests) > 250, True, 120)
        [run] = sql(db, "select run_id, finished_at from runs")
        stored = sql(db, "select messages->0->>'content' p from eval_calls where reply is not null")
        asked_before = len(model.requests)
        resumed = summary("--resume", run["run_id"], "--db", db)

    assert (run["finished_at"], resumed["run_id"], resumed["passed"]) == (None, run["run_id"], 500)
    asked_after = Counter(prompt_of(request.body) for request in model.requests[asked_before:])
    assert len(stored) > 100
    assert not any(asked_after[row["p"]] for row in stored)
    assert sql(db, "select count(*) n, count(distinct item_id) m from scores") == [
        {"n": 500, "m": 500}
    ]

    onto_data = "--resume", run["run_id"], "--export", "d.csv", "--db", db
    assert "reads" in spanscore("run", *onto_data, expect=2).stderr
    pack.write_text(pack.read_text().replace("asking", "edited"))
    assert "changed" in spanscore("run", "--resume", run["run_id"], "--db", db, expect=2).stderr


def test_bootstrap_leaves_a_dataset_and_a_pack_that_run(tmp_path):
    (tmp_path / "inputs.csv").write_text("input,expected_output\nHi,\nBye,Farewell\n")
    (tmp_path / "idea.md").write_text("A doorman.")
    words = "bootstrap", "inputs.csv", "--context", "idea.md", "--judge", "mock", "--model", "mock"
    assert json.loads(spanscore(*words, "--json").stdout)["passed"] == 2
    run = summary("inputs-eval/pack.yaml", "inputs-eval/dataset.csv")
    query = "select expected_output e, metadata->>'expected_output_generated_by' m from items"
    made, given = sql("spanscore.duckdb", f"{query} where run_id = '{run['run_id']}'")
    assert (made["m"], given) == ("mock", {"e": "Farewell", "m": None})
    assert "model-generated" in (tmp_path / "inputs-eval" / "pack.yaml").read_text()
    assert "exists already" in spanscore(*words, expect=2).stderr


def test_init_copies_a_built_in_pack_and_overwrites_nothing():
    spanscore("init", "rag")
    spanscore("check", "rag.yaml")
    assert "File exists" in spanscore("init", "rag", expect=2).stderr


def test_hidden_text_is_not_stored_by_way_of_a_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENINFERENCE_HIDE_INPUTS", "true")
    assert summary("agent-health", write_traces(tmp_path / "t.json", whole()))["passed"] == 1
    texts = "select input from items union all select attributes::text from spans"
    assert sql("spanscore.duckdb", texts) == [{"input": "[MASKED]"}]


def test_ctrl_c_records_the_calls_under_way_and_no_cache_asks_again(tmp_path, db):
    slow = [True]
    with ModelServer(lambda request: Reply(says_yes(request), delay=600 * slow[0])) as model:
        words = asking_pack(tmp_path, model.url), write_rows(tmp_path / "d.csv", 3), "--db", db
        with Forked(["run", *words], os.devnull, told := tmp_path / "stderr") as run:
            eventually(lambda: len(model.requests), 3, 120)
            run.send_signal(signal.SIGINT)
            assert (run.wait(60), "--resume" in told.read_text()) == (130, True)
        assert sql(db, "select count(error) n from eval_calls") == [{"n": 3}]
        slow[0] = False
        evaluate(words[0], words[1], cache="replies.jsonl")
        assert summary(*words, "--cache", "replies.jsonl", "--no-cache")["spending"]["calls"] == 3
