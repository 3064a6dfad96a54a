"""A conversation: the traces that share a session id, in order."""

from collections.abc import Iterable, Sequence
from typing import Any

from spanscore.trace.calls import Document, LlmCall, ToolCall
from spanscore.trace.counting import total
from spanscore.trace.lazy import lazy
from spanscore.trace.queries import Spans
from spanscore.trace.span import milliseconds
from spanscore.trace.trace import Trace


class Session:
    """Its lists run through all its turns."""

    def __init__(self, session_id: str, traces: Iterable[Trace]) -> None:
        self.session_id = session_id
        self.traces: Sequence[Trace] = sorted(traces, key=lambda t: (t.start_ns, t.trace_id))

    def __repr__(self) -> str:
        return f"<Session {self.session_id!r}, {len(self.traces)} traces>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.session_id, self.traces)  # without the spans that were worked out

    @lazy
    def turns(self) -> Sequence[Trace]:
        """The traces in which the agent did something."""
        return [trace for trace in self.traces if trace.steps]

    @lazy
    def spans(self) -> Spans:
        return Spans(span for trace in self.traces for span in trace.spans)

    @lazy
    def steps(self) -> Spans:
        return Spans(span for trace in self.turns for span in trace.steps)

    @lazy
    def llm_calls(self) -> Sequence[LlmCall]:
        return [call for trace in self.turns for call in trace.llm_calls]

    @lazy
    def tool_calls(self) -> Sequence[ToolCall]:
        return [call for trace in self.turns for call in trace.tool_calls]

    @lazy
    def documents(self) -> Sequence[Document]:
        return [document for trace in self.turns for document in trace.documents]

    @property
    def duration_ms(self) -> float | None:
        """From the first start to the last end, with the pauses between turns."""
        start_ns = next((trace.start_ns for trace in self.traces if trace.start_ns), 0)
        return milliseconds(start_ns, max(span.end_ns for span in self.spans))

    @property
    def input_tokens(self) -> int | None:
        return total(self.llm_calls, lambda call: call.input_tokens)

    @property
    def output_tokens(self) -> int | None:
        return total(self.llm_calls, lambda call: call.output_tokens)

    @property
    def cost_usd(self) -> float | None:
        return total(self.llm_calls, lambda call: call.cost_usd)
