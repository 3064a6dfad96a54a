"""A trace's spans as the rows of a waterfall."""

from collections import defaultdict
from dataclasses import dataclass

from spanscore.analysis.lookup import StoredScore, TraceReport
from spanscore.trace.calls import LlmCall
from spanscore.trace.span import Span

# Past this, a span's details are left off the page until it is asked for.
MAX_DETAILED_SPANS = 200


@dataclass(frozen=True)
class Row:
    span: Span
    depth: int
    bar: tuple[float, float] | None  # its start and length, in percent of the trace
    call: LlmCall | None
    blames: list[StoredScore]
    chosen: bool
    detailed: bool


def waterfall(report: TraceReport, chosen_id: str | None) -> list[Row]:
    """With no span chosen, the first that is blamed for a failure is."""
    trace = report.trace
    blames: defaultdict[str | None, list[StoredScore]] = defaultdict(list)
    for score in report.scores:
        if score.outcome == "failed":
            blames[score.blamed_span_id or score.span_id].append(score)
    if not trace.span(chosen_id or ""):
        chosen_id = next(filter(None, blames), None)
    calls = {call.span_id: call for call in trace.llm_calls}
    timed = [span for span in trace.spans if span.duration_ms is not None]
    start = min((span.start_ns for span in timed), default=0)
    one_percent = max(max((span.end_ns for span in timed), default=0) - start, 1) / 100

    def bar(span: Span) -> tuple[float, float] | None:
        if span.duration_ms is None:
            return None
        return (span.start_ns - start) / one_percent, (span.end_ns - span.start_ns) / one_percent

    return [
        Row(
            span=span,
            depth=depth,
            bar=bar(span),
            call=calls.get(span.span_id),
            blames=blames.get(span.span_id, []),
            chosen=span.span_id == chosen_id,
            detailed=position < MAX_DETAILED_SPANS or span.span_id == chosen_id,
        )
        for position, (depth, span) in enumerate(report.tree())
    ]
