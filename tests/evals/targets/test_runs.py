"""What a target means for a run as a whole."""

import shutil
import sys

import pytest

from spanscore import evaluate
from spanscore.cli.running import in_words
from spanscore.errors import refuse
from spanscore.evals.live.lanes import live_packs
from spanscore.evals.packs import load_pack
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.llm.budget import Caps
from tests.agents import whole, write_traces
from tests.evals.targets.agents import FUNCTION, cases, outcomes, write, write_cases
from tests.support import ROOT

COUNTS = """
    def answer(text):
        with open(f"{__file__}.calls", "a") as calls:
            calls.write(text)
        return work(text) if text != "b" else work(text) and None
"""
NEVER_LOADS = "raise OSError('It was imported.')"
ANSWERS = [{"name": "answers", "scorer": "has_answer"}]


def runner(store, pack, data, run_id=None, **options):
    job = Job(pack=str(pack), data=(data,), **options)
    return Runner(job, job.load_pack(), store, on_problem=refuse, run_id=run_id)


def calls(folder):
    return (folder / "agent.py.calls").read_text()


def test_it_is_never_cached_and_each_repeat_has_a_trace_of_its_own(tmp_path, db):
    pack, cache = write(tmp_path, FUNCTION, COUNTS), tmp_path / "cache.jsonl"
    runs = [evaluate(pack, cases("a"), repeats=2, db=db, cache=cache) for _ in range(2)]
    assert (calls(tmp_path), cache.read_text()) == ("aaaa", "")
    assert len({item.trace.trace_id for run in runs for item, _ in run.scored}) == 4


def test_its_cost_counts_toward_the_cap_and_a_resumed_run_goes_on(tmp_path, store):
    pack, data = write(tmp_path, FUNCTION, COUNTS), write_cases(tmp_path, *"abcdef")

    def run(cap):
        with runner(store, pack, data, "capped", caps=Caps(cap, 1), concurrency=1) as one:
            done = one.run(keep=True)
        assert done.spending.cost_usd == 0 < done.usage["cost_usd"]
        return [results[1].skipped_for or results[1].outcome for _, results in done.scored]

    assert run(0.5) == run(0.5) == ["passed"] * 3 + ["cap"] * 3  # at 21 cents each
    assert calls(tmp_path) == "abc"
    assert run(1) == ["passed"] * 5 + ["cap"]
    assert calls(tmp_path) == "abcde"


def test_concurrency_is_the_most_calls_at_once(tmp_path, store):
    code = """
        together, busy = threading.Barrier(3), []

        def answer(text):
            busy.append(text), together.wait(10), time.sleep(0.02)
            most = len(busy)
            together.wait(10), busy.remove(text)
            return most
    """
    pack, data = write(tmp_path, FUNCTION, code), write_cases(tmp_path, *"abcdefghijkl")
    with runner(store, pack, data, concurrency=3) as one:
        assert {item.output for item, _ in one.run(keep=True).scored} == {"3"}


def test_an_estimate_never_loads_it_and_says_that_its_cost_is_unknown(tmp_path, store):
    judged = [{"name": "kind", "scorer": "llm_judge", "config": {"criteria": "It is kind."}}]
    pack = write(tmp_path, FUNCTION, NEVER_LOADS, judged, judge="mock")
    with runner(store, pack, write_cases(tmp_path, "a", "b"), repeats=2) as one:
        assert (one.estimate.target_calls, one.estimate.calls) == (4, 4)
        assert "not known beforehand" in in_words(one.estimate)


@pytest.mark.parametrize("target", [FUNCTION, {"prompt": "Be kind."}, {"model": "mock"}])
def test_traces_are_scored_as_they_stand(tmp_path, target):
    pack, traces = write(tmp_path, target, NEVER_LOADS, ANSWERS), tmp_path / "traces.json"
    run = evaluate(pack, write_traces(traces, whole(1, "As it was.")))
    assert [item.output for item, _ in run.scored] == ["As it was."]
    assert any("scored as they stand" in warning for warning in run.warnings)
    assert len(live_packs([load_pack(pack)])) == 1


def test_outputs_turn_it_off(tmp_path):
    (tmp_path / "outputs.csv").write_text("id,output\na,did a\n")
    pack = write(tmp_path, FUNCTION, NEVER_LOADS)
    run = evaluate(pack, cases("a"), outputs=tmp_path / "outputs.csv")
    assert outcomes(run) == [["skipped", "passed"]]


def test_the_example_follows_its_prompt_as_a_function_and_as_a_command(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "gate", tmp_path / "gate")
    pack, data, prompt = (folder / name for name in ("pack.yaml", "cases.jsonl", "prompt.md"))

    def failing():
        run = evaluate(pack, data)
        assert run.totals.errors + run.totals.skipped == 0
        return [item.id for item, results in run.scored if results[0].outcome != "passed"]

    assert failing() == []
    prompt.write_text(prompt.read_text().replace("- Always call lookup_order before", ""))
    assert failing() == ["refund-torn-tent", "refund-wrong-size", "refund-ordered-twice"]

    command = f"command: [{sys.executable}, agent.py]"
    pack.write_text(pack.read_text().replace("function: agent.py:answer", command))
    data.write_text("\n".join(data.read_text().splitlines()[2:4]))
    assert failing() == ["refund-torn-tent"]
