"""A trace's spans as the rows of a waterfall."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from spanscore.analysis.lookup import TraceReport
from spanscore.trace.calls import LlmCall
from spanscore.trace.span import Span
from spanscore.trace.tree import lineage
from spanscore.web.traces.scores import rank

Show = Literal["", "all", "steps", "problems"]

ROWS_AT_ONCE = 300

_FEW_SPANS = 20


class Row(NamedTuple):
    span: Span
    depth: int
    has_children: bool
    bar: tuple[float, float] | None  # its start and length, in percent of the trace
    call: LlmCall | None
    blamed: bool
    on_branch: bool  # a span below it is blamed


class Waterfall:
    """`show` and `find` keep some of the spans. The spans above them stay, except for `steps`.

    With neither, it is `steps` where plain spans would drown them, unless one of those is `asked`.
    """

    def __init__(
        self, report: TraceReport, show: Show = "", find: str = "", asked: Span | None = None
    ) -> None:
        self._trace = trace = report.trace
        amiss = [
            score
            for score in sorted((*report.scores, *report.session_scores), key=rank)
            if score.outcome in ("failed", "error")
        ]
        named = [(s.outcome, trace.span(s.blamed_span_id or s.span_id or "")) for s in amiss]
        self._suspects = [span for _, span in named if span]
        self._blamed = {span for outcome, span in named if span and outcome == "failed"}
        self._branch = _with_ancestors(span.parent for span in self._blamed)
        self.problems = {*self._suspects, *(span for span in trace.spans if span.failed)}

        steps = {trace.root, *trace.steps, *self.problems}
        is_drowned = trace.steps and len(trace.spans) > max(_FEW_SPANS, 2 * len(steps))
        if not show:
            show = "steps" if is_drowned and not find and asked in (None, *steps) else "all"
        self.show = show

        kept = self.problems if show == "problems" else set(trace.spans)
        if find := find.strip().lower():
            kept = {span for span in kept if _mentions(span, find)}
        self._found = [span for span in trace.spans if span in kept] if find else []
        kept = _with_ancestors(kept)
        if show == "steps":
            kept &= steps
        depths: dict[Span | None, int] = {None: -1}
        self._spans: list[tuple[int, Span]] = []
        for _, span in report.tree():
            depths[span] = depths[span.parent] + (span in kept)
            if span in kept:
                self._spans.append((depths[span], span))

        timed = [span for span in trace.spans if span.duration_ms is not None]
        self._start_ns = min((span.start_ns for span in timed), default=0)
        self.length_ns = max((span.end_ns for span in timed), default=0) - self._start_ns

    def __len__(self) -> int:
        return len(self._spans)

    def opening_span(self) -> Span:
        """The first that is found, blamed, or failed with no failure below; else the last reply."""
        trace = self._trace
        # A plain span that fails, such as a look-up that finds nothing, is often routine.
        failed = (
            span
            for span in (trace.spans if trace.error else trace.steps or trace.spans)
            if span.failed and not any(child.failed for child in span.children)
        )
        answering = (call.span for call in reversed(trace.llm_calls))
        shown = {span for _, span in self._spans}
        for spans in (self._found, self._suspects, failed, answering):
            if found := next((span for span in spans if span in shown), None):
                return found
        return trace.root

    def start_for(self, chosen: Span) -> int:
        """Where the rows that are first shown begin, so that they hold this span."""
        at = next((at for at, (_, span) in enumerate(self._spans) if span is chosen), 0)
        return 0 if at < ROWS_AT_ONCE else at - ROWS_AT_ONCE // 2

    def rows(self, start: int, end: int) -> list[Row]:
        calls = {call.span: call for call in self._trace.llm_calls}
        spans = self._spans
        return [
            Row(
                span,
                depth,
                has_children=at + 1 < len(spans) and spans[at + 1][0] > depth,
                bar=self._bar(span),
                call=calls.get(span),
                blamed=span in self._blamed,
                on_branch=span in self._branch,
            )
            for at, (depth, span) in enumerate(spans[start:end], start)
        ]

    def _bar(self, span: Span) -> tuple[float, float] | None:
        if span.duration_ms is None:
            return None
        percent = max(self.length_ns, 1) / 100
        return (span.start_ns - self._start_ns) / percent, (span.end_ns - span.start_ns) / percent


def _with_ancestors(spans: Iterable[Span | None]) -> set[Span]:
    found: set[Span] = set()
    for span in spans:
        for each in lineage(span):
            if each in found:
                break
            found.add(each)
    return found


def _mentions(span: Span, text: str) -> bool:
    own = (span.name, span.span_id, span.kind, span.status_message, span.input, span.output)
    sent = (*span.attributes.values(), *span.events, *span.logs)
    return any(text in str(value).lower() for value in (*own, *sent) if value is not None)
