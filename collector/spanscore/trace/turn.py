"""Finds what the user asked and what the agent answered, among all the text in a trace."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from spanscore.trace import gaps
from spanscore.trace.calls import LlmCall, ToolCall
from spanscore.trace.dialects import fields, withheld
from spanscore.trace.dialects.langchain import is_interrupt
from spanscore.trace.envelopes import call_arguments, question_among
from spanscore.trace.lossy import is_cut, literal
from spanscore.trace.messages import last_user_text, reply_text
from spanscore.trace.span import Span
from spanscore.trace.tree import Tree, lineage
from spanscore.trace.values import dig, structure, text
from spanscore.trace.workflows import is_in_workflow, workflow_failed

# smolagents puts a prefix before the user's words, and answers through a tool, or in code.
_TASK_PREFIX = "New task:\n"
ANSWER_TOOL = "final_answer"
_ANSWER_IN_CODE = re.compile(r"(?:answer=)?(.*)\)\s*(?:```|</code>)(?:<end_code>)?\s*", re.DOTALL)
_ASIDES = frozenset({"TOOL", "RETRIEVER", "RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR"})
_INPUT, _OUTPUT = "The input", "The output"


class Said(NamedTuple):
    text: str | None
    span: Span
    gap: str | None = None


class Turn:
    """The spans around the agent's own model calls speak first, then the calls themselves."""

    def __init__(self, tree: Tree, llm_calls: Sequence[LlmCall]) -> None:
        self._tree = tree
        aside = tree.enclosing(_ASIDES)
        self._calls = [call for call in llm_calls if call.span not in aside] or llm_calls
        self._last = max(reversed(self._calls), key=lambda call: call.span.end_ns, default=None)
        if self._last and self._last is not self._calls[-1] and _asks_for_tools(self._last):
            self._last = self._calls[-1]  # its span stayed open while the run went on

    def question(self) -> Said:
        first = self._calls[0] if self._calls else None
        speakers = self._speakers(first)
        for span in speakers:
            call = span._content.input_body
            several = first and _has_several_arguments(call)
            if first and several and (prompt := last_user_text(first._asked._content.conversation)):
                if (found := question_among(call, prompt)) is not None:
                    return self._said(_INPUT, found, span)
            elif (found := span._content.question) is not None:
                return self._said(_INPUT, found, span, span._content._sent_in_part)
        if (
            first
            and (found := last_user_text((asked := first._asked)._content.conversation)) is not None
        ):
            said = self._said(_INPUT, found, asked, asked._content.sent_in_part)
            return said._replace(text=self._task_in(found))
        for span in speakers:
            if span.input is not None and not is_cut(span.input):
                return self._said(_INPUT, span.input, span)
        if first and first.error and not first.model and withheld.SIGN not in first.span.attributes:
            return Said(None, first.span, gaps.NOTHING_OF_FAILED_CALL)
        return self._unknown(_INPUT, [*speakers, *(first._spans if first else ())])

    def _task_in(self, prompt: str) -> str:
        """A run that begins by planning has the task only inside a longer prompt at first."""
        if len(self._calls) > 1 and not prompt.startswith(_TASK_PREFIX) and "\n```\n" in prompt:
            for message in self._calls[1].input_messages:
                task = (message.text or "").removeprefix(_TASK_PREFIX)
                if message.role == "user" and task != message.text and task and task in prompt:
                    return task
        return prompt.removeprefix(_TASK_PREFIX)

    def answer(self, tool_calls: Sequence[ToolCall]) -> Said:
        last = self._last
        reply = reply_text(last.output_messages) if last else None
        speakers = self._speakers(last)
        for span in speakers:
            if _defers_tools(span):
                return Said(None, span, gaps.PAUSED)
            if (found := span._content.answer) is not None:
                said = self._said(_OUTPUT, found, span)
                own_words = found != reply and self._as_the_model_wrote_it(span, reply)
                return said._replace(text=own_words) if own_words else said
        if given := self._given_through_tool(tool_calls) or self._filled_in(speakers):
            return given
        if last and (reply or (reply == "" and not _asks_for_tools(last) and not last.error)):
            said = self._said(_OUTPUT, reply, last.span, last.span._content.reply_in_part)
            return said._replace(text=_given_in_code(reply) or reply)
        for span in speakers:
            if span.output is not None and not span._content.was_cut(span.output):
                return self._said(_OUTPUT, span.output, span)
        return self._silence(reply, speakers, tool_calls)

    def _said(self, what: str, found: str, span: Span, in_part: bool = False) -> Said:
        return Said(found, span, span._gap(what, found, in_part))

    def _unknown(self, what: str, spans: Sequence[Span]) -> Said:
        spans = spans or [self._tree.root]
        for span in reversed(spans):
            if span.truncated:
                return Said(None, spans[-1], span._gap(what, None))
        return Said(None, spans[-1], gaps.not_captured(what, [*spans, self._tree.root]))

    def _speakers(self, call: LlmCall | None) -> list[Span]:
        """The spans that stand for the whole run, outermost first. Inner chains do not."""
        root = self._tree.root
        if call:
            inner = call.span.parent
        else:
            runs = (s for s in self._tree.outermost_first if s.kind in ("AGENT", "CHAIN"))
            inner = next(runs, None)
        speakers = [] if root.kind == "LLM" or root.kind in _ASIDES else [root]
        if inner is root and root.kind == "AGENT":
            return speakers
        around = list(lineage(inner))[::-1]
        outermost_step = next((span for span in around if span.kind), None)
        for span in around:
            if span.kind in _ASIDES:
                break
            if span.kind in ("AGENT", None) or (span is outermost_step and span.kind != "LLM"):
                speakers.append(span)
        if self._calls:
            # One stage of several, or one step of a run whose root is lost, is not the whole.
            ends = set(lineage(self._calls[0].span)) & set(lineage(self._calls[-1].span))
            whole = root if self._tree.complete else None
            speakers = [s for s in speakers if s in ends or s.kind == "AGENT" or s is whole]
        return list(dict.fromkeys(speakers))

    def _as_the_model_wrote_it(self, span: Span, reply: str | None) -> str | None:
        """A structured answer is no envelope, and a stream's last chunk is not all of it."""
        if reply and reply + "\n" == span._content.answer:
            return reply
        if not self._last or not (body := span._content.output_body):
            return None
        chunks = (m.text or "" for m in span._content.output_messages if m.role == "assistant")
        if reply and (structure(reply) == body or "".join(chunks).endswith(reply)):
            return reply
        requests = (r for message in self._last.output_messages for r in message.tool_calls)
        filled_in = any(r.arguments == body and r.name != ANSWER_TOOL for r in requests)
        return text(body) if filled_in else None

    def _given_through_tool(self, tool_calls: Sequence[ToolCall]) -> Said | None:
        call = next((call for call in reversed(tool_calls) if call.name == ANSWER_TOOL), None)
        if call is None or call.arguments is None:
            return None
        if self._last and call.span.start_ns < self._last.span.start_ns:
            return None  # a sub-agent's answer, since the run went on
        answer = call.arguments
        if isinstance(answer, dict) and len(answer) == 1:
            (answer,) = answer.values()
        return Said(text(answer), call.span)

    def _filled_in(self, speakers: list[Span]) -> Said | None:
        """LangChain asks for a structured answer with a tool that is named for its schema."""
        if (last := self._last) and any(
            dig(s._content.output_body, "structured_response") for s in speakers
        ):
            requests = [r for message in last.output_messages for r in message.tool_calls]
            if len(requests) == 1 and not self._paused(speakers):
                return Said(text(requests[0].arguments), last.span)
        return None

    def _silence(
        self, reply: str | None, speakers: list[Span], tool_calls: Sequence[ToolCall]
    ) -> Said:
        """There is no answer. Did the agent give none, or can the telemetry not say?"""
        last, root = self._last, self._tree.root
        span = last.span if last else speakers[-1] if speakers else root
        if self._paused(speakers):
            return Said(None, span, gaps.PAUSED)
        if withheld.SIGN in span.attributes:
            return self._unknown(_OUTPUT, [span])
        failed = root.failed or (last and last.error) or any(span.failed for span in speakers)
        failed = failed or workflow_failed(self._tree)
        if failed and not (reply is None and self._may_have_answered(tool_calls)):
            return Said(None, span)
        if reply is None or span._dropped:
            return self._unknown(_OUTPUT, [*speakers, span])
        asked = [call for call in tool_calls if call.requested_by is last]
        if not asked or any(call.span is span for call in asked):
            return Said(None, span, gaps.GOES_ON)
        if not self._tree.complete:
            return Said(None, span, gaps.ROOT_LOST)
        return Said(None, span, gaps.ENDS_AT_TOOL if is_in_workflow(span) else None)

    def _paused(self, speakers: list[Span]) -> bool:
        """Whether the run stopped after its last reply, to wait for a person."""
        if any(dig(span._content.output_body, "__interrupt__") for span in speakers):
            return True
        since_ns = self._last.span.end_ns if self._last else 0
        return any(_is_interrupted(span) for span in self._tree.spans if span.end_ns >= since_ns)

    def _may_have_answered(self, tool_calls: Sequence[ToolCall]) -> bool:
        """Whether the last reply, had it been captured, would have been taken for the answer."""
        if not (last := self._last) or last.error or _asks_for_tools(last):
            return False
        return not any(call.span.start_ns >= last.span.start_ns for call in tool_calls)


def _has_several_arguments(call: Any) -> bool:
    is_call = isinstance(call, dict) and call.keys() <= {"args", "kwargs"}
    return is_call and len(call_arguments(call)) > 1


def _defers_tools(span: Span) -> bool:
    """pydantic-ai returns the calls that wait for approval in place of an answer."""
    body = span._content.output_body
    if not (isinstance(body, dict) and {"calls", "approvals"} <= body.keys()):
        return False
    return any(dig(body, key, 0, "tool_call_id") for key in ("calls", "approvals"))


def _is_interrupted(span: Span) -> bool:
    """Libraries differ on whether that is an error, so the status is not asked."""
    raised = span._exception("exception.type"), span._exception("exception.message")
    reported = map(span._content.read, (fields.ERROR_TYPE, fields.ERROR_MESSAGE))
    return any(map(is_interrupt, (*raised, *reported, span.status_message)))


def _asks_for_tools(call: LlmCall) -> bool:
    return call.finish_reason == "tool_calls" or any(m.tool_calls for m in call.output_messages)


def _given_in_code(reply: str) -> str | None:
    _, called, rest = reply.rpartition(f"\n{ANSWER_TOOL}(")
    found = _ANSWER_IN_CODE.fullmatch(rest) if called else None
    return text(literal(found[1])) if found else None
