"""Each group's runs in order: charts, figures, and what changed from one to the next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from spanscore.analysis import listing
from spanscore.analysis.history.following import History, Line, Step
from spanscore.analysis.history.measures import Measure
from spanscore.analysis.listing import ListedRun
from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Details,
    Finding,
    Findings,
    Heading,
    Link,
    Mark,
    Table,
    Text,
)
from spanscore.analysis.reports.figures import between, written
from spanscore.evals.digests import is_digest
from spanscore.evals.manifest import REPORTED
from spanscore.evals.wording import counted

_CHANGES_TOLD = 6
_RUNS_SHOWN = 15
_STAGES_CHARTED = 8
_NOT_SHOWN = ("pack", "items", "gate")


def timeline(history: History) -> Iterator[Block]:
    """The groups with the newest runs come first. Groups of one run share a table."""
    lines = sorted(history.lines, key=lambda line: line.runs[-1].started_at, reverse=True)
    for line in (line for line in lines if len(line.runs) > 1):
        yield Heading(f"{counted(len(line.runs), 'run')} with {_key_in_words(line)}")
        yield from _charts(line.runs)
        yield from _runs([line])
    if alone := [line for line in lines if len(line.runs) == 1]:
        yield Heading("Runs that are alone in their group")
        yield from _runs(alone)
        if "data" in history.by and any(step.compared for line in alone for step in line.steps):
            yield Text(
                "For one line across changes in the data, add: --by scoring --by variant", hint=True
            )


def changes_in_words(step: Step) -> str:
    # The pack's content changes along with nearly everything else, so it is told last.
    changes = sorted(step.changes, key=lambda change: change.axis in ("pack", "environment"))
    told = list(map(str, changes[:_CHANGES_TOLD]))
    if more := len(changes) - len(told):
        told.append(f"and {more:,} more")
    old, new = step.old.git.get("commit"), step.new.git.get("commit")
    return "; ".join(
        told + ([f"commit {old[:8]} to {new[:8]}"] if old and new != old and new else [])
    )


def _key_in_words(line: Line) -> str:
    named = (
        f"{axis} {value[:8] if is_digest(value) or axis == 'commit' else value}"
        for axis, value in line.key.items()
        if value
    )
    return ", ".join(named) or f"no known {' or '.join(line.key)}"


def _charts(runs: Sequence[ListedRun]) -> Iterator[Block]:
    def marks(totals: Sequence[Mapping[str, Any]], figure: str) -> list[Mark]:
        return [
            Mark(label, one.get(figure), one.get("ci95") if figure == "pass_rate" else None)
            for label, one in zip(labels, totals, strict=True)
        ]

    labels = [f"{run.started_at:%b %d %H:%M}" for run in runs]
    names = dict.fromkeys(name for run in reversed(runs) for name in run.summary["stages"])
    stages = {name: [run.summary["stages"].get(name, {}) for run in runs] for name in names}
    overall = marks([run.summary for run in runs], "pass_rate")
    yield Chart("lines", "Pass rate, with its 95% interval", {"items": overall})
    graded = {
        name: totals
        for name, totals in stages.items()
        if any(written(one.get("mean")) != written(one.get("pass_rate")) for one in totals)
    }
    if graded:
        means = {name: marks(graded[name], "mean") for name in list(graded)[:_STAGES_CHARTED]}
        yield Chart("lines", "Mean score", means, "number")
    rates = {name: marks(stages[name], "pass_rate") for name in list(stages)[:_STAGES_CHARTED]}
    rows = [
        [run.run_id, *(_stage_cell(stages[name][n], name in graded) for name in stages)]
        for n, run in reversed(list(enumerate(runs)))
    ]
    table = Table(["run", *stages], rows, numeric=range(1, len(stages) + 1))
    charts = [Chart("lines", "Pass rate of each stage", rates)] if len(stages) > 1 else []
    yield Details("Each stage's pass rate and mean", [*charts, table])


def _stage_cell(totals: Mapping[str, Any], graded: bool) -> str:
    mean = f", {written(totals.get('mean'))}" if graded else ""
    return written(totals.get("pass_rate"), "rate") + mean


def _runs(lines: Sequence[Line]) -> Iterator[Block]:
    steps = {step.new.run_id: step for line in lines for step in reversed(line.steps)}
    runs = [run for line in lines for run in reversed(line.runs)]
    varied = len(lines) > 1 or not lines[0].key.get("variant")
    hidden = _NOT_SHOWN if varied else (*_NOT_SHOWN, "variant")
    rows = [
        {name: cell for name, cell in listing.cells(run).items() if name not in hidden}
        | _movement(steps.get(run.run_id))
        for run in runs
    ]
    table = listing.table_of(rows)
    older = table.rows[_RUNS_SHOWN:]
    yield replace(table, rows=table.rows[:_RUNS_SHOWN], more=len(older))
    if older:
        yield Details(counted(len(older), "older run"), [replace(table, rows=older)])
    changed = [
        Finding("changed", "skipped", _between(step), f"{told}.", Link("run", step.new.run_id))
        for step in sorted(steps.values(), key=_is_routine)
        if step.changes and (told := changes_in_words(step))
    ]
    yield from [Findings(changed)] if changed else ()


def _is_routine(step: Step) -> bool:
    """A model that changed by itself is told first, since nobody else knows of it."""
    return not any(REPORTED in change.name.split() for change in step.changes)


def _between(step: Step) -> str:
    apart = "" if step.compared else ", which it is not compared with"
    return f"{step.new.run_id}, since {step.old.run_id}{apart}"


def _movement(step: Step | None) -> dict[str, str | Cell]:
    shift = step and next((one for one in step.shifts if one.measure == Measure("pass_rate")), None)
    if not (step and shift):
        return {"change": "", "broke / fixed": ""}
    value, interval = shift.difference
    text = written(value, "points") + (f" ({between(interval, 'points')})" if interval else "")
    return {
        "change": text
        if shift.certainty == "noise"
        else Cell(text, "failed" if value < 0 else "passed"),
        "broke / fixed": f"{step.broken:,} / {step.fixed:,}",
    }
