"""What real libraries exported, with and without its content."""

import pytest

from spanscore import Trace, evaluate, load_traces
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch
from tests.agents import KIND
from tests.privacy.support import BY_PATTERN, SIGN, leaky
from tests.support import RECORDED, span

NO_CONTENT = Privacy(keeps_content=False)
CUT = "otel-openai-v2-truncated.otlp.jsonl"
FILES = sorted(path for path in RECORDED.rglob("*.otlp.jsonl") if path.name != CUT)


def bare(trace):
    """Record by record, as they may arrive."""
    spans, logs = trace._records.spans, trace._records.logs
    alone = [*(Batch([span]) for span in spans), *(Batch([], [log]) for log in logs)]
    return Trace(Batch.joined(map(NO_CONTENT.applied_to, alone)))


def facts(trace):
    return (
        (len(trace.spans), trace.duration_ms, trace.error, trace.session_id, trace.user_id),
        (trace.service, trace.input_tokens, trace.output_tokens, trace.cost_usd),
        [
            (c.model, c.input_tokens, c.finish_reason, c.error, c.duration_ms)
            for c in trace.llm_calls
        ],
        [(call.name, call.error, call.duration_ms) for call in trace.tool_calls],
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_facts_stay_and_the_words_go(path):
    for trace in load_traces(path):
        kept = bare(trace)
        assert facts(kept) == facts(trace)
        assert NO_CONTENT.applied_to(kept._records) == kept._records
        assert kept.input is kept.output is None
        assert all(call.arguments is call.result is None for call in kept.tool_calls)
        texts = [trace.input, trace.output, *(call.result for call in trace.tool_calls)]
        stored = str(kept._records)
        assert not [text for text in texts if text and len(text) > 15 and text[:16] in stored]


def test_tool_calls_that_a_cut_reply_named_are_said_to_be_missing():
    pairs = [(trace, bare(trace)) for trace in load_traces(RECORDED / CUT)]
    short = [kept for trace, kept in pairs if len(kept.tool_calls) < len(trace.tool_calls)]
    assert short
    assert all(kept.tool_calls_gap for kept in short)


def test_only_names_and_ids_are_left_of_any_field():
    kept = NO_CONTENT.applied_to(Batch(*leaky()))
    assert Trace(kept).session_id == BY_PATTERN
    named = [span._replace(name="") for span in kept.spans]
    assert SIGN not in str(Batch(named, kept.logs)).replace(f'"session.id":"{BY_PATTERN}"', "")


@pytest.mark.parametrize("pack", ["agent-health", "data-leaks", "task-completion"])
def test_a_scorer_agrees_or_skips_and_says_why(pack):
    traces = load_traces(RECORDED / "faults" / "*.jsonl")

    def results(traces):
        scored = evaluate(pack, traces, judge="mock").scored
        return [result for one in scored for result in one.results]

    pairs = zip(results(traces), results(list(map(bare, traces))), strict=True)
    changed = [after for before, after in pairs if before.outcome != after.outcome]
    assert {(one.outcome, "--no-content" in one.reason) for one in changed} == {("skipped", True)}


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.tool.definitions": '[{"name": "look_up"}, {"name": "{what the user said}"}]'},
        {"gen_ai.completion.0.finish_reason": "stop", "gen_ai.completion.0.role": [{"a": 1}]},
    ],
)
def test_a_second_collector_finds_nothing_more_to_change(attributes):
    kept = NO_CONTENT.applied_to(Batch([span(1, None, {KIND: "LLM", **attributes})]))
    assert NO_CONTENT.applied_to(kept) == kept
