"""A test as a target: the spans that it makes are one trace, which has to pass a pack."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals.api import File, evaluate
from spanscore.evals.item import Item
from spanscore.evals.result import Result
from spanscore.evals.run import Run
from spanscore.evals.targets import capture
from spanscore.evals.targets.calls import Call
from spanscore.evals.targets.inbox import Inbox
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.trace.values import text

_TEXTS = ("input", "output", "expected_output")
_OPTIONS = ("judge", "cache", "offline")


class Recording:
    def __init__(self) -> None:
        self._call, self._inbox = Call(Item()), Inbox()
        self._seen: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        call, inbox = self._call, self._inbox
        with capture.capturing(inbox), inbox.expecting(call), capture.inside(call, inbox):
            yield

    def whole(self) -> Trace | None:
        return self._inbox.find(self._call).trace

    def latest(self) -> Trace | None:
        """Of the spans that have ended since it was last asked."""
        records = trace._records if (trace := self.whole()) else Batch()
        spans = [span for span in records.spans if span.span_id not in self._seen]
        logs = [log for log in records.logs if log.span_id not in self._seen]
        self._seen.update(span.span_id for span in spans)
        return Trace(Batch(spans, logs)) if spans else None


def passing_run(pack: File, trace: Trace | None, name: str, row: Mapping[str, Any]) -> Run:
    """`row` is what a dataset's row would hold. Raises SpanscoreError if it does not pass."""
    if not trace:
        raise SpanscoreError(f"The test made no spans. {capture.NO_SPANS}")
    given: dict[str, Any] = {part: text(row[part]) for part in _TEXTS if part in row}
    given |= {f"{part}_gap": None for part in ("input", "output") if part in row}
    metadata = {key: value for key, value in row.items() if key not in _TEXTS + _OPTIONS}
    item = replace(Item.of(trace), id=name, metadata=metadata, **given)
    run = evaluate(pack, [item], repeats=1, **{key: row[key] for key in _OPTIONS if key in row})

    results = [result for _, results in run.scored for result in results]
    faults = [r for r in results if r.outcome in ("failed", "error") or r.skipped_for == "cap"]
    if faults or not run.totals.passed:
        verdict = "did not pass" if faults else "were not scored by any stage of"
        lines = [f"  {_in_words(result, trace)}" for result in faults or results]
        raise SpanscoreError("\n".join([f"The spans {verdict} the pack {run.pack}:", *lines]))
    for result in results:
        if result.skipped_for == "evidence":
            told = f"{run.pack}: {_in_words(result, trace)}"
            _refuse_misspellings(row, told)
            warnings.warn(told, stacklevel=4)
    return run


def _refuse_misspellings(row: Mapping[str, Any], told: str) -> None:
    """A slip in an argument's name would turn a check off, and the test would pass."""
    for name in (name for name in (*_TEXTS, "expected_tools") if name not in row):
        if near := get_close_matches(name, row, cutoff=0.9):
            raise SpanscoreError(f"{told} The test gives {near[0]}; did you mean {name}?")


def _in_words(result: Result, trace: Trace) -> str:
    span = trace.span(result.blamed_span_id or result.span_id or "")
    place = f" at the span {span.name!r} ({span.span_id})" if span else ""
    outcome = "erred" if result.outcome == "error" else result.outcome
    return f"{result.stage} {outcome}{place}: {result.reason}"
