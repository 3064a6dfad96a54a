"""A trace as a person would tell it: the question, what the agent did, and the answer.

Another page shows one with `transcript(transcript_of(trace))`, from templates/traces/texts.html.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from spanscore.trace.calls import Document, ToolCall
from spanscore.trace.span import Span
from spanscore.trace.trace import Trace
from spanscore.web.links import url
from spanscore.web.traces.contents import document_entries
from spanscore.web.traces.sections import Entry, Section

_PARTLY = "The telemetry holds only part of it."


def exchange(trace_id: str, question: str | None, answer: str | None) -> Section:
    entries = [
        Entry("Question", question, "said", "user", absent="None recorded."),
        Entry("Answer", answer, "said", "assistant", absent="None recorded."),
    ]
    return Section("exchange", "", entries, owner={"trace": trace_id})


def exchange_of(trace: Trace) -> Section:
    """As `exchange`, but it tells what was never said from what was not recorded."""
    section = exchange(trace.trace_id, trace.input, trace.output)
    entries = [
        replace(entry, note=_PARTLY if entry.value else "", absent="Not in the telemetry.")
        if gap
        else replace(entry, absent="There was none.")
        for entry, gap in zip(section.entries, (trace.input_gap, trace.output_gap), strict=True)
    ]
    return replace(section, entries=entries)


def steps_of(trace: Trace) -> Section:
    """What the models said on the way, the calls to tools and the documents, in order."""
    return Section("steps", "", list(_steps(trace)), owner={"trace": trace.trace_id})


def transcript_of(trace: Trace) -> Section:
    question, answer = exchange_of(trace).entries
    entries = [question, *_steps(trace), answer]
    return Section("transcript", "", entries, owner={"trace": trace.trace_id})


def _steps(trace: Trace) -> Iterator[Entry]:
    tool_calls: defaultdict[Span, list[ToolCall]] = defaultdict(list)
    for call in trace.tool_calls:
        tool_calls[call.span].append(call)
    documents: defaultdict[str, list[Document]] = defaultdict(list)
    for document in trace.documents:
        documents[document.span_id].append(document)
    replies = {call.span: call for call in trace.llm_calls}
    for span in trace.spans:
        found = documents.get(span.span_id)
        if not (found or span in replies or span in tool_calls):
            continue
        link = url("/traces", trace.trace_id, span=span.span_id)
        if reply := replies.get(span):
            if span.failed:
                yield Entry("Model error", span.error_message, "exact", "error", link=link)
            elif span.output and span.output != trace.output:
                yield Entry(
                    "Assistant", span.output, "said", "assistant", reply.model or "", link=link
                )
        for call in tool_calls.get(span, ()):
            name, failure = call.name or "", span.error_message if call.error else None
            yield Entry("Tool call", call.arguments, role="call", note=name, link=link)
            title, role = ("Tool error", "error") if call.error else ("Tool result", "tool")
            yield Entry(title, call.result or failure or call.result, role=role, note=name)
        if found:
            yield Entry("Search", span.input, "said", "call", span.name, link=link)
            yield from document_entries(found)
