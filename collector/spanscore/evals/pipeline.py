"""The one pipeline behind live and batch scoring: a pack's stages, in order, over each item."""

import hashlib
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from spanscore.errors import SpanscoreError
from spanscore.evals.concurrency import CONCURRENCY, Waiter
from spanscore.evals.item import Item
from spanscore.evals.item_sql import Sql
from spanscore.evals.judge import Ask
from spanscore.evals.packs import Pack, Stage
from spanscore.evals.packs.run_if import Earlier
from spanscore.evals.result import UNANSWERED, Result, Unusable, errored, overall, scored, skipped
from spanscore.evals.score import Score
from spanscore.evals.untraced import Untraced
from spanscore.evals.wording import describe
from spanscore.llm.calls import Capped, Misconfigured, Purpose, Unavailable

if TYPE_CHECKING:
    from spanscore.evals.ledger import StoreLedger


@dataclass(frozen=True)
class Options:
    only: Collection[str] | None = None  # the stages to run, with all that they need
    # Told the item and the stage before each call of a scorer. It may raise Unusable in its place.
    on_call: Callable[[Item, str], None] | None = None
    concurrency: int = CONCURRENCY  # how many items are scored at once, if a stage is async
    ask: Ask | None = None  # how models are reached, if the pack calls any
    ledger: "StoreLedger | None" = None  # records a code target's calls, and holds them to the cap
    run_id: str = ""
    waiter: Waiter | None = None  # through which the caller can interrupt the scoring
    rehearsal: bool = False  # replies are made up, to estimate the cost
    patient: bool = False  # a model that cannot work at all is one more error, and stops nothing
    # What takes the place of `score_items`, to do the same in another process.
    score_with: Callable[[Pack, Sequence[Item], "Options"], list[list[Result]]] | None = None


DEFAULTS = Options()


def score_items(
    pack: Pack, items: Sequence[Item], options: Options = DEFAULTS
) -> list[list[Result]]:
    """Each item's results in stage order: at least one a stage, whatever its scorer does."""
    stages = [stage for stage in pack.stages if options.only is None or stage.name in options.only]
    pipeline = _Pipeline(stages, options, options.waiter or Waiter())
    if len(items) > 1 and any(stage.scorer.is_async for stage in stages):
        return pipeline.waiter.map(pipeline.score, items, options.concurrency)
    return [pipeline.score(item) for item in items]


@dataclass(slots=True)
class _Pipeline:
    stages: list[Stage]
    options: Options
    waiter: Waiter

    def score(self, item: Item) -> list[Result]:
        span_id = _span_id(item)
        earlier: dict[str, list[Result]] = {}
        stopped = None
        for stage in self.stages:
            if stopped:
                rows = [skipped(stage.name, span_id, "on_fail", stopped)]
            else:
                run = partial(self._run_stage, stage, earlier)
                rows = item.scored_by(stage, run) if isinstance(item, Untraced) else run(item)
                if stage.optional:
                    rows = [_excused(row) if row.skipped_for == "evidence" else row for row in rows]
                if stage.stops and overall(rows) in ("failed", "error"):
                    stopped = f"The stage {stage.name!r} did not pass, and it has on_fail: stop."
            earlier[stage.name] = rows
        return [row for rows in earlier.values() for row in rows]

    def _run_stage(self, stage: Stage, earlier: Earlier, item: Item) -> list[Result]:
        if stage.sample < 1 and _position(item.id) >= stage.sample:
            reason = f"Not in the sample of {stage.sample * 100:g}%."
            return [skipped(stage.name, _span_id(item), "sample", reason)]
        if stage.reads_scores:
            item = replace(item, scores=[row for rows in earlier.values() for row in rows])
        if stage.span_kind is None:
            return [_ruled_out(stage, item, earlier) or self._call(stage, item)]

        # A condition that is not about the span speaks for the item, even if it has no such span.
        about_span = stage.run_if is not None and stage.run_if.about_span
        if not about_span and (row := _ruled_out(stage, item, earlier)):
            return [row]
        rows = [
            (about_span and _ruled_out(stage, part, earlier)) or self._call(stage, part)
            for part in _spans_of_kind(item, stage.span_kind)
        ]
        if rows:
            return rows
        reason = f"{'There is no' if item.span is None else 'This is no'} {stage.span_kind} span."
        return [skipped(stage.name, _span_id(item), "evidence", reason)]

    def _call(self, stage: Stage, shown: Item) -> Result:
        function, span_id = stage.scorer.function, _span_id(shown)
        try:
            if self.options.on_call:
                self.options.on_call(shown, stage.name)
            handed_in = {k: self._make(v, stage, shown) for k, v in stage.scorer.handed_in.items()}
            returned = function(shown, **stage.arguments, **handed_in)
            if not isinstance(returned, Score | bool) and inspect.isawaitable(returned):
                returned = self.waiter.wait(returned)
            return scored(stage.name, span_id, returned)
        except KeyboardInterrupt:
            raise
        except Unusable as problem:
            return errored(stage.name, span_id, f"{stage.scorer.name} {problem}.")
        except SpanscoreError as error:
            return stopped_by(error, stage.name, span_id, self.options)
        except BaseException as error:
            code = getattr(inspect.unwrap(function), "__code__", None)
            cause = describe(error, code and code.co_filename)
            return errored(stage.name, span_id, f"{stage.scorer.name} raised {cause}")

    def _make(self, kind: type, stage: Stage, item: Item) -> object:
        if kind is Sql:
            return Sql(item)
        return kind(self.options.ask, stage.judge, purpose(self.options, stage.name, item))


def purpose(options: Options, stage: str, item: Item) -> Purpose:
    trace_id = item.trace.trace_id if item.trace else None
    return Purpose(options.run_id, stage, item.id, trace_id, _span_id(item), item.repeat)


def stopped_by(error: SpanscoreError, stage: str, span_id: str | None, options: Options) -> Result:
    """The row for a fault that was foreseen, and has its own words."""
    if isinstance(error, Capped):
        return skipped(stage, span_id, "cap", str(error))
    if isinstance(error, Misconfigured) and not options.patient:
        raise error
    row = errored(stage, span_id, str(error))
    return (
        row._replace(details=UNANSWERED) if isinstance(error, Misconfigured | Unavailable) else row
    )


def _excused(row: Result) -> Result:
    return row._replace(skipped_for="optional")


def _ruled_out(stage: Stage, item: Item, earlier: Earlier) -> Result | None:
    """The row that stands in for a score when `run_if` does not hold."""
    if stage.run_if is None:
        return None
    try:
        if stage.run_if.holds(item, earlier):
            return None
    except Exception as error:
        reason = f"run_if cannot be worked out ({stage.run_if.text}): {describe(error)}"
        return errored(stage.name, _span_id(item), reason)
    reason = f"Runs only if: {stage.run_if.text}"
    return skipped(stage.name, _span_id(item), "run_if", reason)


def _spans_of_kind(item: Item, kind: str) -> list[Item]:
    if item.span is not None:
        return [item] if item.span.kind == kind else []
    traces = item.session.turns if item.session else [item.trace] if item.trace else []
    return [
        replace(
            Item.of(trace, span),
            expected_output=item.expected_output,
            metadata=item.metadata,
            repeat=item.repeat,
        )
        for trace in traces
        for span in trace.steps
        if span.kind == kind
    ]


def _span_id(item: Item) -> str | None:
    return None if item.span is None else item.span.span_id


def _position(item_id: str) -> float:
    """Where an id falls from 0 to 1: the same in every process, stage, pack and release."""
    digest = hashlib.sha256(item_id.encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:6]) / 2**48
