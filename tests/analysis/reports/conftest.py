from contextlib import closing

import pytest

from spanscore.store.local import LocalStore
from tests.agents import agent, llm, tool, write_pack, write_traces
from tests.analysis.reports.runs import run

PACK = """
name: shop
judge: {model: mock, replies: {"": '{"reasoning": "It is kind.", "score": 0.8}'}}
pipeline:
  - {name: tools-work, scorer: no_errors, span_kind: TOOL}
  - {name: answers, scorer: "checks.py:answers"}
  - {name: kind, scorer: llm_judge, config: {criteria: The answer is kind.}}
gate: {min_pass_rate: 0.25}
"""
CHECKS = """
from spanscore import Score

def answers(item):
    if item.output == "Crash.":
        raise ValueError("no way")
    return Score(item.output != "No.", score=len(item.output) / 10, reason=f"It said {item.output}")
"""


def _trace(number, output="Done.", **of_tool):
    asked = {"input.value": f"Question {number % 10}?"}
    return [llm(number), tool(number, **of_tool), agent(number, output, more=asked)]


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A run against a baseline: 1 passes, 2 broke, 3 was fixed, 4 errs, 15 went and 6 came."""
    folder = tmp_path_factory.mktemp("shop")
    pack = write_pack(folder, PACK, CHECKS)
    old = [*_trace(11), *_trace(12), *_trace(13, "No."), *_trace(14), *_trace(15)]
    broken = _trace(2, status="ERROR", status_message="timed out")
    new = [*_trace(1), *broken, *_trace(3), *_trace(4, "Crash."), *_trace(6, "No.")]
    with closing(LocalStore(folder / "store.duckdb")) as store:
        before = run(store, pack, write_traces(folder / "old.json", old))
        yield store, run(store, pack, write_traces(folder / "new.json", new), baseline=before)
