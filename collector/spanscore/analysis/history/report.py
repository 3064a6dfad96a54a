"""A history as a report."""

from collections.abc import Iterator, Sequence

from spanscore.analysis.history.data import Flagged, flagged, history_data
from spanscore.analysis.history.following import History
from spanscore.analysis.history.judges import Wavering
from spanscore.analysis.history.measures import Measure
from spanscore.analysis.history.shifts import ALPHA, FEWEST_TO_TEST
from spanscore.analysis.history.timeline import changes_in_words, timeline
from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Conclusion,
    Finding,
    Findings,
    Heading,
    Link,
    Report,
    Table,
    Text,
    Tone,
    Unit,
)
from spanscore.analysis.reports.figures import between, written
from spanscore.analysis.reports.text import one_line
from spanscore.evals.wording import counted

_MOST_SHIFTS = 100
_STUCK_SHOWN = 10
_LONGEST_QUOTE = 120
_JUDGE_COUNTS = ("judged_again", "differently", "voted_on", "far_apart", "low_confidence")


def history_report(history: History) -> Report:
    regressions, improvements = flagged(history)
    blocks = [
        _conclusion(history, regressions),
        *_shifts("Regressions", regressions, "failed"),
        *_shifts("Improvements", improvements, "passed"),
        *_certainties(history, regressions + improvements),
        *timeline(history),
        *_stuck(history),
        *_judges(history.judges),
    ]
    if history.unfinished:
        blocks.append(Text(f"Left out: {counted(history.unfinished, 'unfinished run')}."))
    if history.older:
        blocks.append(
            Text(f"Left out: {counted(history.older, 'older run')}. Raise --limit.", hint=True)
        )
    runs = counted(sum(len(line.runs) for line in history.lines), "run")
    subtitle = f"{runs} in {counted(len(history.lines), 'group')}, by {', '.join(history.by)}"
    return Report(f"History of {history.pack}", subtitle, blocks, history_data(history))


def _conclusion(history: History, regressions: Flagged) -> Conclusion:
    if not any(step.shifts for step in history.steps):
        reason = "No two finished runs share their scoring, their variant and some scored items."
        return Conclusion("NOT COMPARED", "skipped", [reason])
    if not regressions:
        compared = counted(sum(step.compared for step in history.steps), "pair")
        return Conclusion(
            "NO REGRESSION", "passed", [f"No drop beyond noise in {compared} of runs."]
        )
    sure = [step for step, shift in regressions if shift.certainty == "sure"]
    steps = sure or [step for step, _ in regressions]
    last, earlier = steps[0], len({step.new.run_id for step in steps}) - 1
    also = f", and in {counted(earlier, 'earlier run')}" if earlier else ""
    reasons = [
        f"Scores fell in {last.new.run_id}{also}.",
        f"Changed since {last.old.run_id}: {changes_in_words(last) or 'nothing that is recorded'}.",
    ]
    return Conclusion("REGRESSION" if sure else "POSSIBLE REGRESSION", "failed", reasons)


def _shifts(title: str, found: Flagged, tone: Tone) -> Iterator[Block]:
    def rows() -> Iterator[list[str | Cell]]:
        for step, shift in found[:_MOST_SHIFTS]:
            is_rate = shift.measure.kind == "pass_rate"
            level: Unit = "rate" if is_rate else "number"
            change: Unit = "points" if is_rate else "number"
            yield [
                Cell(step.new.run_id, link=Link("run", step.new.run_id)),
                Cell(step.old.run_id.rpartition("-")[2], link=Link("run", step.old.run_id)),
                _name(shift.measure),
                f"{written(shift.old, level)} to {written(shift.new, level)}",
                Cell(written(shift.difference.value, change, signed=True), tone),
                between(shift.difference.ci95, change, signed=True),
                shift.certainty,
            ]

    if found:
        yield Heading(title)
        header = ["run", "since", "measure", "values", "change", "95% interval", "certainty"]
        yield Table(header, list(rows()), (3, 4, 5), more=max(0, len(found) - _MOST_SHIFTS))


def _name(measure: Measure) -> str:
    what = measure.criterion or measure.kind.replace("_", " ")
    return f"{measure.stage}: {what}" if measure.stage else what


def _certainties(history: History, found: Flagged) -> Iterator[Block]:
    used = {shift.certainty for _, shift in found}
    if "likely" in used:
        pairs = sum(step.compared for step in history.steps)
        yield Text(
            f"Likely: beyond noise for one pair of runs, but chance alone gives that in up to "
            f"{ALPHA:.0%} of pairs, and there are {pairs:,}. What is sure allows for them all."
        )
    if "untested" in used:
        yield Text(
            f"Untested: with fewer than {FEWEST_TO_TEST} independent items, no test can tell a "
            "change from noise."
        )


def _stuck(history: History) -> Iterator[Block]:
    if history.stuck:
        yield Heading("Items that keep failing")
        findings = [
            Finding(
                f"{item.runs} runs",
                "failed",
                ": ".join(filter(None, [item.item_id, one_line(item.input or "", _LONGEST_QUOTE)])),
                f"{item.stage}: {item.reason}",
                Link("run", item.run_id, item.item_id),
            )
            for item in history.stuck[:_STUCK_SHOWN]
        ]
        yield Findings(findings, history.stuck_count - len(findings))


def _judges(judges: Sequence[Wavering]) -> Iterator[Block]:
    if not judges:
        return
    yield Heading("Unstable judges")
    yield Table(
        ["stage", *(count.replace("_", " ") for count in _JUDGE_COUNTS)],
        [[one.stage, *(f"{getattr(one, count):,}" for count in _JUDGE_COUNTS)] for one in judges],
        numeric=range(1, 6),
    )
    examples = [
        Finding(
            "varies",
            "skipped",
            f"{one.stage}: {example['item_id']}",
            f"The same output passed {example['passed']:,} of {counted(example['times'], 'time')}, "
            f"with scores from {between((example['lowest'], example['highest']), 'number')}.",
            Link("run", example["run_id"], example["item_id"]),
        )
        for one in judges
        for example in one.examples or ()
    ]
    yield from [Findings(examples)] if examples else ()
