import json

import pytest

from spanscore import Trace
from spanscore.trace.records import Batch
from tests.support import span
from tests.trace.spans import asks, chat, events, log, says, step, tool, trace

HI = [says("user", "hi")]
ASKED = {"gen_ai.response.finish_reasons": ["tool_calls"]}


@pytest.mark.parametrize(
    ("attributes", "scope", "setting"),
    [
        ({}, "opentelemetry.instrumentation.openai_v2", "GENAI_CAPTURE_MESSAGE_CONTENT"),
        ({}, "agent_framework", "ENABLE_SENSITIVE_DATA"),
        ({}, "pydantic-ai", "include_content"),
        ({"traceloop.workflow.name": "desk"}, "any", "TRACELOOP_TRACE_CONTENT"),
        ({"ai.operationId": "ai.generateText.doGenerate"}, "ai", "recordInputs"),
        ({"gen_ai.prompt": "{}", "gen_ai.completion": "{}"}, "langsmith", "LANGSMITH_HIDE_INPUTS"),
        ({"input.value": "__REDACTED__"}, "openinference.instrumentation.x", "OPENINFERENCE_HIDE"),
        ({"gcp.vertex.agent.llm_response": "{}"}, "any", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"),
    ],
)
def test_with_capture_off_the_librarys_own_setting_is_named(attributes, scope, setting):
    found = trace(chat(1, more=attributes, scope=json.dumps({"name": scope})))
    assert (found.input, found.output) == (None, None)
    for gap in found.input_gap, found.output_gap, found.content_gap, found.root.output_gap:
        assert "was not captured" in gap
        assert setting in gap


@pytest.mark.parametrize("placeholder", ["__REDACTED__", "<REDACTED>", "<elided>", "[REDACTED]"])
def test_a_placeholder_is_not_content(placeholder):
    found = trace(
        chat(1, sent=[says("user", placeholder)], reply=[placeholder]),
        tool(2, None, "find", placeholder, placeholder),
    )
    (call,) = found.tool_calls
    assert (found.input, found.output, call.arguments, call.result) == (None,) * 4
    assert all((found.content_gap, call.span.input_gap, call.span.output_gap))


def test_events_without_content_are_not_an_empty_answer():
    logs = [log(1, "gen_ai.user.message"), log(1, "gen_ai.choice", {"message": {"role": "ai"}})]
    found = Trace(Batch([chat(1)], logs))
    assert (found.output, found.content_gap[:25]) == (None, "Content was not captured.")


def test_a_reply_that_is_cut_anywhere_gives_nothing_wrong():
    said, arguments = 'Zürich 🍁 "so" \\ far', {"q": "Oslo", "n": [12, 34]}
    whole = json.dumps([says("assistant", said, asks("find_it", arguments, "id1"))])
    texts, named = set(), set()
    for end in range(13, len(whole)):
        found = trace(chat(1, sent=HI, more={"gen_ai.output.messages": whole[:end]}))
        assert said.startswith(found.output or "")
        for gap in found.output_gap, found.content_gap, found.tool_calls_gap:
            assert f"cut at {end} characters" in gap
        texts.add(found.output)
        named.update((call.name, call.arguments_json) for call in found.tool_calls)
    assert {"Zü", said} < texts
    assert named == {("find_it", None), ("find_it", json.dumps(arguments))}


def test_a_cut_history_never_gives_an_earlier_turns_question():
    whole = json.dumps([says("user", "old"), says("assistant", "yes"), says("user", "new")])
    for end in range(13, len(whole)):
        found = trace(chat(1, more={"gen_ai.input.messages": whole[:end]}))
        assert found.input is None
        assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in found.input_gap


def test_a_reply_cut_in_an_event_is_salvaged():
    found = trace(chat(1, events=events(("gen_ai.choice", {"message": '[{"text": "It all beg'}))))
    assert (found.output, found.output_gap[:35]) == (
        "It all beg",
        "The output was cut at 21 characters",
    )


def test_arguments_that_a_limit_cut_are_unknown_and_not_the_models_fault():
    prefix = "llm.output_messages.0.message.tool_calls.0.tool_call.function."
    attributes = {prefix + "name": "find", prefix + "arguments": '{"q": "a long questi'}
    assert trace(step("LLM", 1, None, attributes)).tool_calls[0].arguments == '{"q": "a long questi'
    attributes["input.value"] = '{"messages": [{"role'
    assert trace(step("LLM", 1, None, attributes)).tool_calls[0].arguments is None


def test_dropped_attributes_name_their_limit_and_leave_tokens_unknown():
    listed = {"llm.input_messages.0.message.content": "hi"}
    found = trace(step("LLM", 1, None, listed, dropped_attributes_count=1))
    for gap in found.input_gap, found.output_gap, found.content_gap, found.root.input_gap:
        assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in gap
    assert found.input_tokens is None


def test_a_turn_that_goes_on_elsewhere_is_no_fault_of_capture():
    found = trace(chat(1, sent=HI, reply=[asks("find", {})]))
    assert "another trace" in found.output_gap
    assert (found.content_gap, found.tool_calls_gap) == (None, None)


def test_a_reply_that_asked_for_tools_and_names_none_is_no_empty_answer():
    found = trace(chat(1, sent=HI, reply=[], more=ASKED))
    assert (found.output, bool(found.output_gap)) == (None, True)
    assert "does not name all" in found.tool_calls_gap


def test_tool_calls_are_in_doubt_only_where_neither_spans_nor_replies_list_them():
    stop = {"gen_ai.response.finish_reasons": ["stop"]}
    assert "not captured" in trace(chat(1, more=ASKED)).tool_calls_gap
    assert trace(chat(1, more=stop), chat(2, more=stop, start=20)).tool_calls_gap
    assert trace(chat(1, more=stop)).tool_calls_gap is None
    assert trace(chat(1, more=ASKED), tool(2, None, "find")).tool_calls_gap is None


def test_litellms_one_request_may_not_be_all():
    more = ASKED | {"gen_ai.completion.0.function_call.name": "find"}
    found = trace(chat(1, reply=[], more=more))
    assert ([call.name for call in found.tool_calls], bool(found.tool_calls_gap)) == (
        ["find"],
        True,
    )


def test_plain_spans_owe_no_content():
    assert trace(span(1, None, {"http.request.method": "GET"})).content_gap is None


def test_a_failed_call_of_which_nothing_was_recorded_blames_no_setting():
    found = trace(step("AGENT", 1), step("LLM", 2, 1, status="ERROR"))
    assert "recorded nothing of the model call that failed" in found.content_gap
