import json

import pytest

from spanscore.trace.lossy import is_cut
from tests.support import span
from tests.trace.spans import asks, chat, number, says, step, tool, trace

HI = [says("user", "hi")]


def answer(*records):
    found = trace(*records)
    return found.output, found.output_gap is None, number(found.answer_span)


def agent(output=None, **fields):
    return step("AGENT", 1, None, {} if output is None else {"output.value": output}, **fields)


def test_a_bare_root_takes_its_text_from_the_model_and_never_from_a_tool():
    found = trace(
        span(1), chat(2, 1, sent=HI, reply=["hello"]), tool(3, 1, "t", "a", "b", start=20)
    )
    assert (found.input, found.output, number(found.answer_span)) == ("hi", "hello", 2)


@pytest.mark.parametrize(
    "sent",
    [
        "hi",
        '{"question": "hi", "stream": false}',
        '{"args": ["hi"], "kwargs": {}}',
        '{"messages": [["user", "earlier"], ["ai", "yes"], ["user", "hi"]]}',
        '[{"lc": 1, "type": "constructor", "id": ["HumanMessage"], "kwargs": {"content": "hi"}}]',
    ],
)
def test_the_agents_own_input_comes_before_the_prompt_made_from_it(sent):
    prompt = [says("user", "Context: ... Question: hi")]
    assert (
        trace(step("CHAIN", 1, None, {"input.value": sent}), chat(2, 1, sent=prompt)).input == "hi"
    )


def test_a_tool_result_in_a_user_message_is_not_the_input():
    result = {"role": "user", "content": [{"type": "tool_result", "content": "42"}]}
    assert trace(chat(1, sent=[*HI, result])).input == "hi"


def test_a_system_prompt_is_not_the_input():
    found = trace(chat(1, sent=[says("system", "Be brief.")]))
    assert (found.input, found.input_gap is None) == (None, False)


def test_a_sub_agents_reply_is_not_the_answer():
    records = chat(2, 1, reply=["ours"]), tool(3, 1, "ask"), chat(4, 3, reply=["its"], start=20)
    assert answer(agent(), *records) == ("ours", True, 2)


def test_an_envelope_is_taken_off_but_a_structured_answer_stays_whole():
    body = '{"answer": "yes", "confidence": 1}'
    assert answer(agent(body), chat(2, 1, reply=["yes"]))[0] == "yes"
    assert answer(agent(body), chat(2, 1, reply=[body]))[0] == body
    assert answer(agent(body), chat(2, 1, reply=[asks("respond", body)]))[0] == body


def test_a_python_repr_is_the_last_resort():
    assert answer(agent("[Answer(text='hi')]")) == ("[Answer(text='hi')]", True, 1)
    assert answer(agent("[Answer(text='hi')]"), chat(2, 1, reply=["hi"])) == ("hi", True, 2)


def test_an_answer_given_through_a_tool():
    assert answer(chat(1, reply=[asks("final_answer", {"answer": 42})])) == ("42", True, 1)


def test_no_answer_is_told_from_no_content():
    assert answer(agent("")) == ("", True, 1)
    assert answer(agent(), chat(2, 1, reply=["Wait."]), chat(3, 1, reply=[], start=20)) == (
        "",
        True,
        3,
    )
    assert answer(agent(status="ERROR"), chat(2, 1, status="ERROR")) == (None, True, 2)
    assert answer(agent(status="ERROR"), chat(2, 1)) == (None, False, 2)
    assert answer(agent(), chat(2, 1)) == (None, False, 2)
    assert answer(agent(), chat(2, 1, reply=[{"type": "text"}])) == (None, False, 2)
    assert answer(agent("__REDACTED__")) == (None, False, 1)


def test_a_run_that_ends_on_a_tool_gave_no_answer_unless_the_tool_runs_elsewhere():
    request = chat(2, 1, reply=[asks("find", {})])
    assert answer(agent(), request, tool(3, 1, "find", start=20)) == (None, True, 2)
    assert answer(agent(), request) == (None, False, 2)


def test_plain_text_as_long_as_json_that_was_cut_is_not_whole():
    request = json.dumps({"messages": [{"role": "user", "content": "x" * 99}]})[:64]
    found = trace(agent("y" * 64), step("LLM", 2, 1, {"input.value": request}))
    assert (found.truncated, found.input, found.output_gap is None) == (True, None, False)


def test_json_that_the_model_broke_off_was_captured_whole():
    reply, more = '{"answer": "It all beg', {"gen_ai.response.finish_reasons": ["length"]}
    found = trace(agent(reply), chat(2, 1, reply=[reply], more=more))
    assert (found.output, found.output_gap is None, found.truncated) == (reply, True, False)


def test_json_is_known_to_be_cut_wherever_the_cut_falls():
    body = {"role": "user", "parts": ["Zürich 🍁" * 3, None, True, -1.5e-7, {"a": [1]}]}
    for whole in json.dumps(body), json.dumps(body, ensure_ascii=False):
        assert [n for n in range(13, len(whole) + 1) if not is_cut(whole[:n])] == [len(whole)]
    for prose in "[1, 2, 3, 4] too", "[Note] see the manual", "{'a': 'Python repr'}":
        assert not is_cut(prose)


def test_listed_messages_are_in_numeric_order_and_in_doubt_once_attributes_are_dropped():
    listed = {f"llm.input_messages.{i}.message.content": f"turn {i}" for i in range(61)}
    found = trace(step("LLM", 1, None, dict(sorted(listed.items())), dropped_attributes_count=1))
    assert (found.input, found.input_gap is None, found.truncated) == ("turn 60", False, True)


def test_an_agents_one_message_for_the_whole_run_gives_its_last_text():
    run = says("assistant", "Let me look.", asks("find", {}), "It is here.")
    more = {"gen_ai.output.messages": json.dumps([run])}
    assert trace(step("AGENT", 1, None, more)).output == "It is here."


def test_a_streamed_answer_is_not_its_last_chunk():
    chunks = [[{"type": "AIMessageChunk", "content": text}, {}] for text in ("It is ", "here.")]
    assert answer(agent(json.dumps(chunks)), chat(2, 1, reply=["It is here."]))[0] == "It is here."


def test_a_call_that_stays_open_after_handing_over_does_not_have_the_last_word():
    handing = chat(2, 1, reply=["One moment.", asks("transfer", {})], end=90)
    records = handing, step("AGENT", 3, 2, start=20), chat(4, 3, reply=["Done."], start=30)
    assert answer(agent(), *records) == ("Done.", True, 4)


def test_a_code_agent_that_plans_first_and_answers_in_code():
    code = 'Thought: done.\n```py\nfinal_answer("It is 4.")\n```\n'
    found = trace(
        chat(1, sent=[says("user", "Plan this task:\n```\n2 + 2?\n```\nGo.")], reply=["A plan"]),
        chat(2, sent=[says("user", "New task:\n2 + 2?")], reply=[code], start=20),
    )
    assert (found.input, found.output) == ("2 + 2?", "It is 4.")


@pytest.mark.parametrize(
    ("failed", "error"), [((), False), ((2,), True), ((6,), True), ((3, 4, 5), False)]
)
def test_a_workflow_of_openai_agents_fails_with_its_last_agent_or_call(failed, error):
    kinds = {2: ("AGENT", 1), 3: ("TOOL", 2), 4: ("AGENT", 3), 5: ("LLM", 4), 6: ("LLM", 2)}
    steps = [
        step(kind, n, parent, start=n, status="ERROR" if n in failed else "OK")
        for n, (kind, parent) in kinds.items()
    ]
    scope = '{"name":"openinference.instrumentation.openai_agents"}'
    assert trace(agent(status="OK", scope=scope), *steps).error is error
    assert trace(agent(status="OK"), *steps).error is False


def test_a_workflow_of_openai_agents_that_ends_at_a_tool_may_have_answered():
    scope = '{"name":"openinference.instrumentation.openai_agents"}'
    steps = chat(2, 1, reply=[asks("look", {})], scope=scope), tool(3, 1, "look", start=20)
    assert "ended at a tool" in trace(agent(scope=scope), *steps).output_gap
    stopped = step("CHAIN", 4, 1, status="ERROR")
    assert trace(agent(scope=scope), *steps, stopped).output_gap is None


def test_calls_that_wait_for_approval_are_no_answer():
    waiting = json.dumps({"calls": [], "approvals": [{"tool_name": "pay", "tool_call_id": "c"}]})
    found = trace(agent(waiting), chat(2, 1, reply=[asks("pay", {}, "c")]))
    assert (found.output, "paused" in found.output_gap) == (None, True)


def test_a_structured_response_of_langchain_is_the_answer():
    state = json.dumps({"messages": [], "structured_response": "shipped=True"})
    found = trace(agent(state), chat(2, 1, reply=[asks("Status", {"shipped": True})]))
    assert json.loads(found.output) == {"shipped": True}
