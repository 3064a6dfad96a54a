"""One trace, and what it means: the question, the answer, the calls between, and their cost."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from spanscore.trace import gaps
from spanscore.trace.calls import Document, LlmCall, ToolCall
from spanscore.trace.counting import (
    find_documents,
    find_llm_calls,
    find_tool_calls,
    tool_calls_gap,
    total,
)
from spanscore.trace.dialects import fields
from spanscore.trace.lazy import lazy
from spanscore.trace.queries import Spans
from spanscore.trace.records import Batch, LogRecord
from spanscore.trace.span import Span, milliseconds, time_of
from spanscore.trace.tree import Tree
from spanscore.trace.turn import Said, Turn
from spanscore.trace.values import amount, count, first, label
from spanscore.trace.workflows import workflow_failed

# Stored with what is derived. Raise it when the same spans would give different rows.
EXTRACTOR_VERSION = 1


class Trace:
    """The distinct records of one trace, with at least one span. An unknown value is None.

    Everything is worked out when it is first asked for, and none of it depends on the order in
    which the records arrived, unless their spans have no times.
    """

    def __init__(self, batch: Batch) -> None:
        if not batch.spans:
            raise ValueError("a trace needs at least one span")
        self._records = batch  # for spanscore alone: their form is no part of the public API
        self.trace_id = batch.spans[0].trace_id

    def __repr__(self) -> str:
        return f"<Trace {self.trace_id} {self.name!r}, {len(self.spans)} spans>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Linked spans would make pickle recurse as deep as the tree.
        return Trace, (self._records,)

    @lazy
    def _tree(self) -> Tree:
        logs: defaultdict[str | None, list[LogRecord]] = defaultdict(list)
        for log in self._records.logs:
            logs[log.span_id].append(log)
        return Tree([Span(record, logs.get(record.span_id, ())) for record in self._records.spans])

    @property
    def spans(self) -> Spans:
        """Every span: by start, then parents before children, then by id."""
        return self._tree.spans

    @lazy
    def steps(self) -> Spans:
        """The spans with a kind: the agent's own work, without HTTP, database and the like."""
        return Spans([span for span in self.spans if span.kind])

    def span(self, span_id: str) -> Span | None:
        return self._tree.by_id.get(span_id)

    @property
    def root(self) -> Span:
        """The longest span with no parent, else the longest whose parent is absent."""
        return self._tree.root

    @property
    def name(self) -> str:
        return self.root.name

    @lazy
    def error(self) -> bool:
        """Whether the root failed. A step that failed and was retried does not count."""
        return self.root.failed or workflow_failed(self._tree)

    @property
    def complete(self) -> bool:
        """Whether the root has no parent, or one that is flagged as remote."""
        return self._tree.complete

    @lazy
    def truncated(self) -> bool:
        """Whether the sender dropped or cut part of a step."""
        return bool(self._tree.length_limits) or any(span._dropped for span in self.steps)

    @lazy
    def start_ns(self) -> int:
        return next((span.start_ns for span in self.spans if span.start_ns), 0)

    @property
    def start_time(self) -> datetime | None:
        return time_of(self.start_ns)

    @lazy
    def duration_ms(self) -> float | None:
        """The root's; where spans lie outside its tree, from the first start to the last end."""
        if len(self._tree.tops) == 1:
            return self.root.duration_ms
        return milliseconds(self.start_ns, max(span.end_ns for span in self.spans))

    @lazy
    def _owner(self) -> Span:
        """The span whose resource is the agent's. The root may be a gateway's."""
        steps = [span for span in self._tree.outermost_first if span.kind]
        agents = (span for span in steps if span.kind in ("AGENT", "LLM"))
        return next(agents, steps[0] if steps else self.root)

    @property
    def service(self) -> str | None:
        return self._owner.service

    @property
    def environment(self) -> str | None:
        keys = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
        return label(first(self._owner.resource, *keys))

    @property
    def version(self) -> str | None:
        return label(self._owner.resource.get("service.version"))

    @lazy
    def session_id(self) -> str | None:
        """The outermost one, since sub-agents may have sessions of their own."""
        field = fields.SESSION_ID
        return self._outermost(field) or field.convert(self._owner.resource.get("session.id"))

    @lazy
    def user_id(self) -> str | None:
        return self._outermost(fields.USER_ID)

    def _outermost(self, field: fields.Field[str]) -> str | None:
        for span in self._tree.outermost_first:
            if found := span._content.read(field):
                return found
        return None

    @lazy
    def llm_calls(self) -> Sequence[LlmCall]:
        """Each request to a model, by start, with failed ones and those of sub-agents."""
        return find_llm_calls(self._tree)

    @lazy
    def tool_calls(self) -> Sequence[ToolCall]:
        """Each call to a tool, in the order that the model asked."""
        return find_tool_calls(self._tree, self.llm_calls)

    @lazy
    def documents(self) -> Sequence[Document]:
        return find_documents(self._tree)

    @lazy
    def input_tokens(self) -> int | None:
        return count(total(self.llm_calls, attrgetter("input_tokens")))

    @lazy
    def output_tokens(self) -> int | None:
        return count(total(self.llm_calls, attrgetter("output_tokens")))

    @lazy
    def cost_usd(self) -> float | None:
        return amount(total(self.llm_calls, attrgetter("cost_usd")))

    @lazy
    def _turn(self) -> Turn:
        return Turn(self._tree, self.llm_calls)

    @lazy
    def _question(self) -> Said:
        return self._turn.question()

    @lazy
    def _answer(self) -> Said:
        return self._turn.answer(self.tool_calls)

    @property
    def input(self) -> str | None:
        """The text that the user sent to start this trace."""
        return self._question.text

    @property
    def output(self) -> str | None:
        """The agent's answer."""
        return self._answer.text

    @property
    def answer_span(self) -> Span:
        """Where the answer is, or should have been."""
        return self._answer.span

    @property
    def input_gap(self) -> str | None:
        """Why the telemetry does not hold all of the user's text, and how to mend that."""
        return self._question.gap

    @property
    def output_gap(self) -> str | None:
        """Why we cannot know the whole answer. With no gap and no output, none was given."""
        return self._answer.gap

    @lazy
    def tool_calls_gap(self) -> str | None:
        """Why `tool_calls` may not hold every call."""
        return tool_calls_gap(self._tree, self.llm_calls, answered=self.output is not None)

    @lazy
    def content_gap(self) -> str | None:
        """The one thing to tell the user, if capture is off or content was cut."""
        if self._tree.length_limits:
            return gaps.cut("Content", self._tree.length_limits)
        if self.truncated:
            lost_attributes = any(span._content.lost_attributes for span in self.steps)
            return gaps.dropped("Content", events=not lost_attributes)
        if not self.llm_calls:
            return None
        output_gap = None if self.output_gap in gaps.UNFINISHED else self.output_gap
        if self.input_gap and output_gap:
            return gaps.not_captured("Content", [self._question.span, self.answer_span, self.root])
        return self.input_gap or output_gap
