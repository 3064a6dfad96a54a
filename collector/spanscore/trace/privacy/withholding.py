"""Records without their content: only structure, names, times, tokens, cost and status.

Many libraries keep those facts inside the content, such as a token count in a provider's response.
So a span is read first, and a fact that would be lost is written down by the GenAI conventions.
"""

import re
from functools import cache
from itertools import takewhile
from typing import Any

import orjson

from spanscore.trace.content import Content
from spanscore.trace.counting.tool_results import tells_of_error
from spanscore.trace.dialects import fields, kind_of, withheld
from spanscore.trace.dialects.langchain import is_interrupt
from spanscore.trace.messages import Message
from spanscore.trace.privacy.allowed import allowed, is_name
from spanscore.trace.privacy.marks import REDACTED
from spanscore.trace.records import Batch, LogRecord, SpanRecord

Facts = dict[str, fields.Field[Any]]

_OF_ANY_SPAN: Facts = {"session.id": fields.SESSION_ID, "user.id": fields.USER_ID}
_OF_A_TOOL: Facts = {
    **_OF_ANY_SPAN,
    "gen_ai.tool.name": fields.TOOL_NAME,
    "gen_ai.tool.call.id": fields.TOOL_CALL_ID,
}
_OF_A_MODEL: Facts = {
    **_OF_ANY_SPAN,
    "gen_ai.response.model": fields.MODEL,
    "gen_ai.provider.name": fields.PROVIDER,
    "gen_ai.response.id": fields.RESPONSE_ID,
    "gen_ai.response.finish_reason": fields.FINISH_REASON,
    "gen_ai.usage.input_tokens": fields.INPUT_TOKENS,
    "gen_ai.usage.output_tokens": fields.OUTPUT_TOKENS,
    "gen_ai.usage.cache_read.input_tokens": fields.CACHE_READ_TOKENS,
    "gen_ai.usage.cache_creation.input_tokens": fields.CACHE_WRITE_TOKENS,
    "gen_ai.usage.cost": fields.COST_USD,
}
_FACTS: dict[str | None, Facts] = {"LLM": _OF_A_MODEL, "TOOL": _OF_A_TOOL}
_SENT, _REPLY = "gen_ai.input.messages", "gen_ai.output.messages"
_PAUSE = "GraphInterrupt"  # in place of a message that says so, and what was asked
_WORDS_IN_A_QUOTE = 3
_EVENT_NAME = re.compile(r"[\w.:/-]{1,128}", re.ASCII)  # loggers put their message there
_MODEL_CALL = SpanRecord("", "", None, "", "LLM", "", None, 0, 0, "", None, "{}", "[]", "", "", "")


def without_content(batch: Batch) -> Batch:
    origin = cache(_origin)  # a batch has few
    return Batch(
        [_span(span)._replace(**origin(span.resource, span.scope)) for span in batch.spans],
        [_log(log)._replace(**origin(log.resource, log.scope)) for log in batch.logs],
    )


def _span(span: SpanRecord) -> SpanRecord:
    content = Content(span, ())
    attributes = allowed(content.attributes)
    bare = span._replace(
        name=_name(span.name, content),
        status_message=_PAUSE if _is_paused(span, content) else None,
        attributes=_json(attributes),
        events=span.events if span.events == "[]" else _json(list(map(_event, content.events))),
        links=_json([_link(link) for link in orjson.loads(span.links)]),
        trace_state=None,
    )
    attributes |= _lost_facts(content, Content(bare, ()))
    if span.kind:
        attributes[withheld.SIGN] = True
        if kind_of(bare.name, attributes) != span.kind:
            attributes["openinference.span.kind"] = span.kind
    return bare._replace(attributes=_json(dict(sorted(attributes.items()))))


def _name(name: str, content: Content) -> str:
    """Some frameworks name a span with the first words of its task."""
    if name.count(" ") < _WORDS_IN_A_QUOTE or not content.kind:
        return name
    quote = " ".join(name.split()[-_WORDS_IN_A_QUOTE - 1 : -1])  # the last word may be cut
    return content.kind if quote in " ".join((content.input or "").split()) else name


def _is_paused(span: SpanRecord, content: Content) -> bool:
    said = [span.status_message, content.read(fields.ERROR_MESSAGE)]
    if "Interrupt" in span.events:
        said += (str(event["attributes"].get("exception.message")) for event in content.events)
    return any(map(is_interrupt, said))


def _lost_facts(whole: Content, bare: Content) -> dict[str, Any]:
    facts = {}
    for key, field in _FACTS.get(whole.kind, _OF_ANY_SPAN).items():
        fact = whole.read(field)
        if (isinstance(fact, float) or is_name(fact)) and fact != bare.read(field):
            facts[key] = fact
    failed = whole.read(fields.FAILED)
    if whole.kind == "TOOL":
        failed = failed or whole.result.error
        if not whole.read(fields.TOOL_CALL_ID) and is_name(whole.result.tool_call_id):
            facts["gen_ai.tool.call.id"] = whole.result.tool_call_id
    if failed and not bare.read(fields.FAILED):
        facts["gen_ai.tool.status"] = "error"
    if whole.kind == "AGENT":
        facts |= _offer(whole)
    if whole.kind == "LLM":
        facts |= _outline(whole)
        if had := _parts(whole):
            facts[withheld.HAD] = had
    if reason := _if_name(next(reversed(whole.finish_reasons.values()), None)):
        facts[withheld.LAST_FINISH_REASON] = reason
    return facts


def _parts(call: Content) -> list[str]:
    """They tell which of several spans stands for a call, and whether one is a call at all."""
    parts = {
        withheld.INPUT: call.input is not None,
        withheld.ANSWER: bool(call.answer),
        withheld.EMPTY_ANSWER: call.answer == "",
        withheld.REQUEST_AS_OUTPUT: withheld.returns_messages(call),
    }
    return [part for part, held in parts.items() if held or withheld.had(call, part)]


def _outline(call: Content) -> dict[str, str]:
    """Where tools have no spans, only the messages say which were called and which failed."""
    outline = {_SENT: _results(call), _REPLY: _reply(call)}
    return {key: _json(messages) for key, messages in outline.items() if messages} | _offer(call)


def _offer(step: Content) -> dict[str, str]:
    """The names of the tools on offer, without their descriptions, which are prompts."""
    if not step.may_list_tools() or step.tools is None:
        return {}
    if not is_name(names := [tool.name for tool in step.tools]):  # a part would pass for all
        return {}
    tools = [{"type": "function", "name": name} for name in names]
    return {"gen_ai.tool.definitions": _json(tools)}


def _results(call: Content) -> list[dict[str, Any]]:
    newest = takewhile(lambda message: message.role != "assistant", reversed(call.conversation))
    results = [message for message in newest if message.role == "tool"][::-1]
    return [
        {"role": "tool", "tool_call_id": _if_name(result.tool_call_id), "content": _outcome(result)}
        for result in results
    ]


def _outcome(result: Message) -> str | None:
    if tells_of_error(result):
        return withheld.FAILURE
    return None if result.text is None else withheld.SUCCESS


def _reply(call: Content) -> list[dict[str, Any]]:
    """Its one text is unknown, so that nothing is concluded from there being none."""
    if not call.output_messages or (call.reply_in_part and not call.lost_attributes):
        return []
    requests = [
        {"id": _if_name(request.id), "function": {"name": _if_name(request.name)}}
        for message in call.output_messages
        for request in message.tool_calls
    ]
    if not requests and withheld.returns_messages(call):  # it may be no call at all
        return []
    return [{"role": "assistant", "content": [{"type": "text"}], "tool_calls": requests}]


def _log(log: LogRecord) -> LogRecord:
    """A model call's messages may come in log records, and apart from its span."""
    attributes, body = allowed(orjson.loads(log.attributes)), None
    if (log.event_name or "").startswith("gen_ai."):
        call = Content(_MODEL_CALL, [log])
        if log.event_name == "gen_ai.choice":
            reason = _if_name(call.read(fields.FINISH_REASON))
            body = next(
                (_json({"finish_reason": reason, "message": m}) for m in _reply(call)), None
            )
        elif log.event_name == "gen_ai.tool.message":
            body = next(map(_json, _results(call)), None)
        elif not (log.event_name or "").endswith(".message"):
            attributes |= _outline(call)
    if "event.name" in attributes:
        attributes["event.name"] = _event_name(str(attributes["event.name"]))
    return log._replace(
        event_name=log.event_name and _event_name(log.event_name),
        severity_text=log.severity_text and _event_name(log.severity_text),
        body=body,
        attributes=_json(attributes),
    )


def _event(event: dict[str, Any]) -> dict[str, Any]:
    return event | {"name": _event_name(event["name"]), "attributes": allowed(event["attributes"])}


def _link(link: dict[str, Any]) -> dict[str, Any]:
    link.pop("trace_state", None)
    return link | {"attributes": allowed(link["attributes"])}


def _origin(resource: str, scope: str) -> dict[str, Any]:
    library = orjson.loads(scope)
    library.pop("attributes", None)
    return {"resource": _json(allowed(orjson.loads(resource))), "scope": _json(library)}


def _event_name(name: str) -> str:
    return name if _EVENT_NAME.fullmatch(name) else REDACTED


def _if_name(text: str | None) -> str | None:
    return text if is_name(text) else None


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
