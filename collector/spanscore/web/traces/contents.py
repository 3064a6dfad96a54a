"""What one span holds: its messages, arguments, documents and all that was sent with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from spanscore.trace.calls import Document, LlmCall
from spanscore.trace.messages import Message
from spanscore.trace.span import Span
from spanscore.trace.trace import Trace
from spanscore.web import formats
from spanscore.web.traces.sections import Entry, Section

_MESSAGES_LEFT_OPEN = 6
_SHORT_INSTRUCTIONS = 400
_ROLES = ("system", "user", "assistant", "tool")


def call_of(trace: Trace, span: Span) -> LlmCall | None:
    """Also for a span that repeats what another says of the same request."""
    counted = next((call for call in trace.llm_calls if call.span is span), None)
    return counted or (LlmCall(span) if span.kind == "LLM" else None)


def span_sections(trace: Trace, span: Span) -> list[Section]:
    call = call_of(trace, span)
    documents = [found for found in trace.documents if found.span_id == span.span_id]
    sections = [
        Section("error", "", [_error(span)] if span.failed else []),
        *(_exchange(call) if call else [Section("work", "", _work(trace, span, bool(documents)))]),
        Section("documents", "Documents", document_entries(documents)),
        _raw("tools", "Tools on offer", _tools(call)),
        _raw("attributes", "Attributes", _pairs(span.attributes)),
        _raw("events", "Events", [_record(span, event) for event in span.events]),
        _raw("logs", "Logs", [_record(span, log) for log in span.logs]),
        _raw("links", "Links", [Entry("link", link) for link in span.links]),
        _raw("resource", "Resource", _pairs(span.resource)),
        _raw("scope", "Instrumentation", _pairs(span.scope)),
    ]
    owner = {"trace": trace.trace_id, "span": span.span_id}
    return [replace(section, owner=owner) for section in sections if section.entries]


def document_entries(documents: Sequence[Document]) -> list[Entry]:
    return [
        Entry(
            f"Document {rank}" + (f" · {found.id}" if found.id else ""),
            found.text,
            "said",
            "document",
            note="" if found.score is None else f"score {formats.show(found.score)}",
        )
        for rank, found in enumerate(documents, 1)
    ]


def _error(span: Span) -> Entry:
    absent = "No message was sent."
    return Entry("Error", span.error_message, "exact", "error", span.error_type or "", absent)


def _work(trace: Trace, span: Span, has_documents: bool) -> list[Entry]:
    if span.kind == "TOOL":
        # What its own span lacks, the messages of the model around it may hold.
        call = next((call for call in trace.tool_calls if call.span is span), None)
        arguments, result = (call.arguments, call.result) if call else (span.input, span.output)
        entries = [
            Entry("Arguments", arguments, role="call", note=span.tool_name or ""),
            Entry("Result", result, role="tool"),
        ]
        is_the_error = span.failed and result in (None, span.error_message)
        return entries[:1] if is_the_error else entries
    entries = [
        Entry("Query" if span.kind == "RETRIEVER" else "Input", span.input, "said", "user"),
        Entry("Output", None if has_documents else span.output, "said", "assistant"),
    ]
    return [entry for entry in entries if entry.value is not None]


def _exchange(call: LlmCall) -> Iterator[Section]:
    """The prompt, with what leads up to the user's last message folded, and the reply."""
    messages, span = call.input_messages, call.span
    tools = {ask.id: ask.name for message in messages for ask in message.tool_calls if ask.id}

    def entries(some: Sequence[Message]) -> list[Entry]:
        return [entry for message in some for entry in _message(message, tools)]

    first = next((at for at, one in enumerate(messages) if one.role != "system"), len(messages))
    asked = max((at for at, one in enumerate(messages) if one.role == "user"), default=first)
    recent = max(asked, len(messages) - _MESSAGES_LEFT_OPEN)
    is_long = sum(len(one.text or "") for one in messages[:first]) > _SHORT_INSTRUCTIONS
    yield Section("system", "System prompt" * is_long, entries(messages[:first]), folded=is_long)
    yield Section("earlier", "Earlier messages", entries(messages[first:recent]), folded=True)
    unread = Entry("Input", span.input, absent=span.input_gap or "Empty.")
    yield Section("prompt", "", entries(messages[recent:]) if messages else [unread])
    unread = Entry("Output", span.output, absent=span.output_gap or "None was given.")
    yield Section("reply", "Reply", entries(call.output_messages) or [unread])


def _message(message: Message, tools: Mapping[str, str | None]) -> Iterator[Entry]:
    role = "error" if message.error else message.role if message.role in _ROLES else ""
    if message.role == "tool":
        yield Entry(
            "Tool result", message.text, "data", role, tools.get(message.tool_call_id or "") or ""
        )
    elif message.text or not message.tool_calls:
        yield Entry(message.role.capitalize(), message.text, "said", role)
    for ask in message.tool_calls:
        yield Entry("Tool call", ask.arguments, role="call", note=ask.name or "")


def _tools(call: LlmCall | None) -> list[Entry]:
    return [
        Entry(tool.name, {"description": tool.description, "parameters": tool.parameters})
        for tool in (call.tools if call else None) or ()
    ]


def _raw(key: str, title: str, entries: list[Entry]) -> Section:
    return Section(key, title, entries, folded=True, as_pairs=True)


def _pairs(values: Mapping[str, Any]) -> list[Entry]:
    return [Entry(key, value, "exact", absent="null") for key, value in values.items()]


def _record(span: Span, record: Mapping[str, Any]) -> Entry:
    """An event or a log record."""
    at = int(record.get("time_unix_nano") or 0)
    since = f"+{formats.show((at - span.start_ns) / 1e6, 'ms')}" if 0 < span.start_ns <= at else ""
    rest = {k: v for k, v in record.items() if k not in ("name", "time_unix_nano") and v}
    only_attributes = rest.keys() == {"attributes"}
    shown = rest["attributes"] if only_attributes else rest
    return Entry(str(record.get("name") or "unnamed"), shown or "", note=since)
