import json
from pathlib import Path

import pytest

from spanscore import Item, evaluate
from spanscore.evals.lake_merritt import masker
from spanscore.evals.result import Scored
from tests.evals.support import agent, failing, item_of, tool


def test_nothing_is_masked_unless_asked(monkeypatch):
    monkeypatch.setenv("OPENINFERENCE_HIDE_INPUTS", "false")
    assert masker() is None


@pytest.mark.parametrize("value", ["true", "1", "YES"])
def test_scorers_see_the_text_and_the_results_do_not_hold_it(monkeypatch, value):
    monkeypatch.setenv("OPENINFERENCE_HIDE_OUTPUTS", value)
    stages = [{"name": name, "scorer": name} for name in ("exact_match", "choice_index")]
    Path("p.yaml").write_text(json.dumps({"name": "p", "pipeline": stages}))
    metadata = {"ans0": "a", "ans1": "b", "correct_label_index": 0, "copy": ["> the secret"]}
    items = [
        Item(input="q", output="the secret", expected_output=expected, metadata=metadata)
        for expected in ("the secret", "other")
    ]
    run = evaluate("p.yaml", items)
    assert (run.stages["exact_match"].passed, run.stages["exact_match"].failed) == (1, 1)
    assert "secret" not in repr(run.scored)
    item = run.scored[1].item
    assert (item.input, item.output, item.expected_output) == ("q", "[MASKED]", "other")


def test_a_path_hides_only_its_own_metadata(monkeypatch):
    monkeypatch.setenv("OPENINFERENCE_HIDE_LLM_TOKEN_COUNT_PROMPT", "1")
    counts = {"llm": {"token_count": {"prompt": 1, "completion": 2}}, "llm.token_count.prompt": 1}
    item, _ = masker()(Scored(Item(input="q", metadata=counts), []))
    assert (item.input, item.metadata) == (
        "q",
        {
            "llm": {"token_count": {"prompt": "[MASKED]", "completion": 2}},
            "llm.token_count.prompt": "[MASKED]",
        },
    )


def test_a_trace_keeps_its_shape_and_loses_its_text(monkeypatch):
    monkeypatch.setenv("OPENINFERENCE_HIDE_INPUTS", "1")
    spans = agent("a secret"), tool(2, "search", {"q": "secret"}, **failing(message="secret"))
    item, _ = masker()(Scored(item_of(*spans), []))
    assert "secret" not in repr(item.trace._records)
    assert [(call.name, call.error) for call in item.trace.tool_calls] == [("search", True)]
