"""A diagnosis as a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from spanscore.analysis.diagnosis.causes import Cause, Example
from spanscore.analysis.diagnosis.contrasts import Contrast, Contrasts, Side
from spanscore.analysis.diagnosis.examining import Diagnosis
from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Details,
    Figure,
    Finding,
    Findings,
    Heading,
    Link,
    Mark,
    Passage,
    Report,
    Scorecard,
    Table,
    Text,
    Tone,
)
from spanscore.analysis.reports.figures import written
from spanscore.analysis.reports.text import one_line
from spanscore.evals.wording import counted, listed

if TYPE_CHECKING:
    from spanscore.analysis.diagnosis.proposals import Proposal

_LONGEST_ID = 80
_MOST_CAUSES = 20
_MOST_CONTRASTS = 20
_MOST_CHARTED = 8
_OUTCOMES: dict[Tone, str] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "error": "errors",
}
_FEATURES = {
    "tool": "called {value}",
    "no_tool": "did not call {value}",
    "tool_error": "{value} failed",
    "variant": "variant {key} = {value}",
    "metadata": "{key} = {value}",
}


def diagnosis_report(diagnosis: Diagnosis, proposals: Sequence["Proposal"] | None = None) -> Report:
    counts = {name: diagnosis.outcomes[outcome] for outcome, name in _OUTCOMES.items()}
    figures = [
        Figure(name, f"{counts[name]:,}", tone=tone if counts[name] else None)
        for tone, name in _OUTCOMES.items()
    ]
    blocks: list[Block] = [Scorecard(figures)]
    if causes := _told_once(diagnosis.causes):
        blocks += _causes(causes, len(diagnosis.run_ids))
        blocks += _contrasts(diagnosis.contrasts) if counts["failed"] else ()
        blocks += _examples(causes[:_MOST_CAUSES])
    else:
        blocks.append(Text("Nothing failed or erred."))
    blocks += () if proposals is None else _proposals(proposals)
    data = {
        "run_ids": diagnosis.run_ids,
        "items": diagnosis.outcomes.total(),
        **counts,
        "causes": [
            {**cause._asdict(), "examples": [one._asdict() for one in cause.examples]}
            for cause in diagnosis.causes
        ],
        "features_tested": diagnosis.contrasts.tested,
        "contrasts": list(map(contrast_data, diagnosis.contrasts.found)),
        "proposals": None if proposals is None else [one._asdict() for one in proposals],
    }
    runs = listed(diagnosis.run_ids, most=3)
    return Report(
        "Diagnosis", f"{counted(diagnosis.outcomes.total(), 'item')} in {runs}", blocks, data
    )


def _causes(causes: Sequence[Cause], runs: int) -> Iterator[Block]:
    def finding(cause: Cause) -> Finding:
        tally = counted(cause.items, "item")
        tally += f", {counted(cause.scores, 'time')}" if cause.scores != cause.items else ""
        if runs > 1:
            tally += f", in {len(cause.run_ids):,} of {runs:,} runs"
        first = cause.examples[0]
        example = f"such as {one_line(first.item_id, _LONGEST_ID)}"
        example += f" (trace {first.trace_id})" if _has_own_trace(first) else ""
        example += f", at {first.span}" if first.span else ""
        subject = f"{cause.stage}: {_in_words(cause)}"
        return Finding(cause.outcome, _tone(cause), subject, f"{tally}, {example}.", _link(first))

    shown = causes[:_MOST_CAUSES]
    yield Heading("Causes")
    yield Findings(list(map(finding, shown)), len(causes) - len(shown))


def _told_once(causes: Sequence[Cause]) -> list[Cause]:
    """A target's crash is an error of every stage, and still one cause."""
    alike: defaultdict[object, list[Cause]] = defaultdict(list)
    for cause in causes:
        items = tuple(one.item_id for one in cause.examples)
        same = (cause.cause, cause.scores, items) if cause.outcome == "error" else id(cause)
        alike[same].append(cause)
    return [
        same[0]._replace(stage=listed([one.stage for one in same], most=3))
        for same in alike.values()
    ]


def _has_own_trace(example: Example) -> bool:
    return bool(example.trace_id and not example.item_id.startswith(example.trace_id))


def _in_words(cause: Cause) -> str:
    return f"Reasons like: {cause.cause}" if cause.basis == "similarity" else cause.cause


def _tone(cause: Cause) -> Tone:
    return "failed" if cause.outcome == "failed" else "error"


def _link(example: Example) -> Link:
    if example.trace_id:
        return Link("trace", example.trace_id, example.span_id)
    return Link("run", example.run_id, example.item_id)


def _examples(causes: Sequence[Cause]) -> Iterator[Block]:
    yield Heading("Examples")
    for cause in causes:
        rows: list[list[str | Cell]] = [
            [Cell(one.item_id, link=_link(one)), one.input or "", one.output or "", one.reason]
            for one in cause.examples
        ]
        table = Table(["item", "input", "output", "reason"], rows)
        yield Details(one_line(f"{cause.stage}: {_in_words(cause)}", 120), [table], _tone(cause))


def _contrasts(contrasts: Contrasts) -> Iterator[Block]:
    def share(side: Side) -> str:
        return f"{side.failed:,} of {side.items:,} ({written(side.rate, 'rate')})"

    yield Heading("What sets the failing items apart")
    tested = counted(contrasts.tested, "feature")
    if not contrasts.tested:
        yield Text("There are too few passing and failing items that differ in any known way.")
        return
    if not contrasts.found:
        yield Text(f"Nothing, of {tested} tested, beyond what chance would give.")
        return
    shown = contrasts.found[:_MOST_CONTRASTS]
    rows = [
        [feature_in_words(one), share(one.with_it), share(one.without), _chance(one.p)]
        for one in shown
    ]
    header = ["feature", "fail with it", "fail without it", "p"]
    yield Table(header, rows, (1, 2, 3), more=len(contrasts.found) - len(shown))
    yield Text(f"Each p allows for the {tested} tested. What goes with failing need not cause it.")
    charted = shown[:_MOST_CHARTED]
    series = {
        "with it": [Mark(feature_in_words(one), one.with_it.rate) for one in charted],
        "without it": [Mark(feature_in_words(one), one.without.rate) for one in charted],
    }
    yield Chart("bars", "Share of items that fail", series)


def _chance(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def feature_in_words(one: Contrast) -> str:
    return _FEATURES.get(one.kind, f"{one.kind} {{value}}").format(key=one.key, value=one.value)


def contrast_data(one: Contrast) -> dict[str, Any]:
    sides = {"with": one.with_it, "without": one.without}
    shares = {name: {**side._asdict(), "rate": side.rate} for name, side in sides.items()}
    return {"kind": one.kind, "key": one.key, "value": one.value, **shares, "p": one.p}


def _proposals(proposals: Sequence["Proposal"]) -> Iterator[Block]:
    yield Heading("Proposals")
    yield Text(
        "A model wrote these, and none is applied. Read each before you copy it."
        if proposals
        else "The model proposed nothing."
    )
    for one in proposals:
        seen = listed(one.run_ids, most=3) or "no run"
        reason = f"{one.rationale} Confidence: {one.confidence}. Seen in {seen}."
        yield Findings([Finding(one.kind, "error" if one.problem else "passed", one.title, reason)])
        if one.problem:
            yield Text(f"It cannot be used as it stands: {one.problem}", warning=True)
        place = "For the pipeline" if one.kind == "stage" else "For the dataset"
        yield Passage("As it was written" if one.problem else place, one.definition)
