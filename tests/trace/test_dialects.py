"""Libraries and modes of which there is no recording."""

import json

import pytest

from spanscore import Trace
from spanscore.trace.records import Batch
from tests.support import span
from tests.trace.spans import asks, chat, events, log, returns, says, trace

HI, HELLO = [says("user", "hi")], [says("assistant", "hello")]
DETAILS = "gen_ai.client.inference.operation.details"
CHAT = {"gen_ai.operation.name": "chat"}


def encoded(attributes):
    return {key: json.dumps(value) for key, value in attributes.items()}


def calls(found):
    return [(call.name, call.arguments, call.result, call.error) for call in found.tool_calls]


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "traceloop.entity.input": '{"args": ["hi"], "kwargs": {}}',
            "traceloop.entity.output": '"hello"',
        },
        encoded({"mlflow.spanInputs": {"input": "hi"}, "mlflow.spanOutputs": "hello"}),
        {"langfuse.trace.input": "hi", "langfuse.trace.output": "hello"},
        {
            "langsmith.span.kind": "chain",
            "gen_ai.prompt": '{"input": "hi"}',
            "gen_ai.completion": '{"output": "hello"}',
        },
        {
            "ai.operationId": "ai.streamText",
            "ai.prompt": '{"prompt": "hi"}',
            "ai.response.text": "hello",
        },
        {"mastra.agent_run.input": "hi", "mastra.agent_run.output": '{"text": "hello"}'},
        {"input.value": '{"task": "hi"}', "output.value": '{"raw": "hello", "json_dict": null}'},
        encoded({"request_data": {"messages": HI}, "response_data": {"message": HELLO[0]}}),
        CHAT | encoded({"events": [*HI, {"event.name": "gen_ai.choice", "message": HELLO[0]}]}),
        CHAT | {"gen_ai.prompt": "system: Be brief.\nuser: hi", "gen_ai.completion": "hello"},
    ],
)
def test_a_lone_span_gives_the_input_and_output(attributes):
    found = trace(span(1, None, attributes))
    assert (found.input, found.output, found.content_gap) == ("hi", "hello", None)


@pytest.mark.parametrize(
    "sent",
    [
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": "user: hi"}),
            ("gen_ai.content.completion", {"gen_ai.completion": "hello"}),
        ],
        [(DETAILS, encoded({"gen_ai.input.messages": [m]})) for m in (says("user", "old"), *HI)]
        + [(DETAILS, encoded({"gen_ai.output.messages": HELLO}))],
        [
            ("gen_ai.user.message", encoded({"gen_ai.event.content": {"content": "hi"}})),
            ("gen_ai.choice", encoded({"gen_ai.event.content": {"message": {"content": "hello"}}})),
        ],
    ],
)
def test_content_in_span_events(sent):
    found = trace(chat(1, events=events(*sent)))
    assert (found.input, found.output) == ("hi", "hello")


def test_content_in_both_logs_and_attributes_is_read_once():
    request = {"tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]}
    logs = [
        log(1, "gen_ai.user.message", {"content": "hi"}),
        log(1, "gen_ai.choice", {"message": request}),
    ]
    for model in chat(1), chat(1, sent=HI, reply=[asks("find", {}, "a")]):
        found = Trace(Batch([model], logs))
        assert (len(found.llm_calls[0].input_messages), calls(found)) == (
            1,
            [("find", {}, None, None)],
        )


def test_the_scopes_name_does_not_choose_the_dialect():
    ran = {"gen_ai.tool.call.arguments": '{"q": 1}', "gen_ai.tool.call.result": "found"}
    found = trace(
        span(1, None, encoded({"gen_ai.output.messages": HELLO}), scope='{"name":"ai"}'),
        span(2, None, ran, name="find", scope='{"name":"ai"}'),
    )
    assert (found.output, calls(found)) == ("hello", [("find", {"q": 1}, "found", False)])


def test_a_tools_arguments_and_result_in_detail_events():
    sent = events(
        (DETAILS, encoded({"gen_ai.input.messages": [says("tool", asks("find", {"q": 1}))]})),
        (DETAILS, encoded({"gen_ai.output.messages": [returns([{"text": "no"}])]})),
    )
    attributes = {"gen_ai.tool.name": "find", "gen_ai.tool.status": "error"}
    assert calls(trace(span(1, None, attributes, events=sent))) == [("find", {"q": 1}, "no", True)]


def test_numbered_messages_with_a_request_and_no_text_and_with_anthropics_blocks():
    asking = {
        "gen_ai.prompt.0.content": "hi",
        "gen_ai.completion.0.finish_reason": "tool_use",
        "gen_ai.completion.0.tool_calls.0.id": "a",
        "gen_ai.completion.0.tool_calls.0.name": "find",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"q": 1}',
    }
    result = [{"type": "tool_result", "tool_use_id": "a", "content": "found"}]
    told = {"gen_ai.prompt.0.content": json.dumps(result), "gen_ai.completion.0.content": "hello"}
    found = trace(span(1, None, asking), span(2, None, told, start=20))
    assert (found.input, found.output) == ("hi", "hello")
    assert calls(found) == [("find", {"q": 1}, "found", False)]


def test_langfuses_langchain_handler():
    offered = {"role": "tool", "content": {"function": {"name": "find", "parameters": {}}}}
    usage = {"input": 4, "input_cache_read": 32, "output": 15, "output_reasoning": 5, "total": 56}
    sent = encoded({"input": [*HI, offered], "output": HELLO[0], "usage_details": usage})
    attributes = {
        f"langfuse.observation.{k}": v for k, v in (sent | {"type": "generation"}).items()
    }
    (call,) = trace(span(1, None, attributes)).llm_calls
    assert (call.input_tokens, call.cache_read_tokens, call.output_tokens) == (36, 32, 20)
    assert ([m.text for m in call.input_messages], [t.name for t in call.tools]) == (
        ["hi"],
        ["find"],
    )


def test_claude_code():
    usage = {"model": "m", "input_tokens": 10, "cache_read_tokens": 90, "output_tokens": 5}
    copied = {"gen_ai.request.model": "m"}
    found = trace(
        span(1, None, {"user_prompt": "hi"} | copied, name="claude_code.interaction"),
        span(2, 1, usage, name="claude_code.llm_request"),
        span(3, 1, {"tool_name": "Bash"}, name="claude_code.tool"),
        span(4, 3, copied, name="claude_code.tool.blocked_on_user"),
        span(5, 3, {"success": False, "error": "exit 1"}, name="claude_code.tool.execution"),
    )
    assert [step.kind for step in found.steps] == ["AGENT", "LLM", "TOOL"]
    assert (found.input, found.input_tokens, found.output_tokens) == ("hi", 100, 5)
    assert (calls(found), found.steps[2].error_message) == ([("Bash", None, None, True)], "exit 1")
    assert trace(chat(1, more=usage)).input_tokens is None


def test_haystack():
    request = {"tool_call": {"tool_name": "find", "arguments": {"q": 1}, "id": "a"}}
    reply = {"role": "assistant", "content": [request], "meta": {"usage": {"prompt_tokens": 9}}}
    model = {
        "input": {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
        "output": {"replies": [reply]},
    }
    ran = {"haystack.tool.name": "find", "haystack.agent.step.tool.output": "found"}
    found = trace(
        span(
            1,
            None,
            encoded({f"haystack.agent.step.llm.{k}": v for k, v in model.items()}),
            name="haystack.agent.step.llm",
        ),
        span(2, None, ran, name="haystack.agent.step.tool", start=20),
    )
    assert (found.input, found.input_tokens) == ("hi", 9)
    assert calls(found) == [("find", {"q": 1}, "found", False)]


def test_spring_ai():
    attributes = {
        "gen_ai.operation.name": "framework",
        "spring.ai.kind": "tool_call",
        "spring.ai.tool.definition.name": "find",
        "spring.ai.tool.call.arguments": '{"q": 1}',
        "spring.ai.tool.call.result": '"found"',
    }
    assert calls(trace(span(1, None, attributes))) == [("find", {"q": 1}, "found", False)]


@pytest.mark.parametrize(
    "attributes",
    [
        {"ai.settings.context.sessionId": "s"},
        {"session.id": '"s"'},
        {"gcp.vertex.agent.session_id": "s"},
        {"langsmith.trace.session_name": "the project", "langsmith.metadata.session_id": "s"},
    ],
)
def test_a_session_on_a_child_alone(attributes):
    assert trace(span(1), span(2, 1, attributes)).session_id == "s"


def test_control_flow_that_is_recorded_as_an_error_can_be_told_by_its_type():
    raised = events(("exception", {"exception.type": "ParentCommand"}))
    found = trace(span(1), span(2, 1, status="ERROR", events=raised))
    assert (found.error, found.spans[1].error_type) == (False, "ParentCommand")


def test_a_response_that_langchain_calls_incomplete_has_its_real_reason():
    def reason(about):
        reply = {"message": {"kwargs": {"content": "Once", "response_metadata": about}}}
        sent = {
            "llm.finish_reason": "incomplete",
            "output.value": json.dumps({"generations": [[reply]]}),
        }
        return trace(chat(1, more=sent)).llm_calls[0].finish_reason

    status = {"finish_reason": "incomplete"}
    assert reason(status | {"incomplete_details": {"reason": "max_output_tokens"}}) == "length"
    assert reason(status) is None


def test_streams_of_openai_agents_give_cached_tokens_and_share_no_id():
    usage = {
        "input_tokens": 900,
        "output_tokens": 9,
        "input_tokens_details": {"cached_tokens": 512},
    }
    body = [{"id": "__fake_id__", "model": "gpt-4o-mini", "usage": usage}]
    more = {"output.value": json.dumps(body)}
    found = trace(span(1), chat(2, 1, more=more), chat(3, 1, more=more))
    assert [call.cache_read_tokens for call in found.llm_calls] == [512, 512]


def test_strands_is_no_provider():
    assert trace(chat(1, more={"gen_ai.system": "strands-agents"})).llm_calls[0].provider is None
