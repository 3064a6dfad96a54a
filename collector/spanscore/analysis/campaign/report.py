"""A campaign, and the plan of one, as a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from spanscore.analysis.campaign.findings import Found, axes_of, findings
from spanscore.analysis.campaign.grids import by_axis, by_item, link_to
from spanscore.analysis.campaign.names import name_of, varying
from spanscore.analysis.campaign.squares import names_in, pairwise, title_of
from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Conclusion,
    Finding,
    Findings,
    Heading,
    Mark,
    Report,
    Table,
    Text,
    Tone,
)
from spanscore.analysis.reports.figures import (
    OUTCOMES,
    UNKNOWN,
    between,
    dollars,
    outcomes,
    written,
)
from spanscore.errors import SpanscoreError
from spanscore.evals.campaigns import CampaignRunner, stored_campaign
from spanscore.evals.packs.matrix_axes import PROMPT
from spanscore.evals.runs.estimate import Estimate
from spanscore.evals.wording import counted, listed
from spanscore.store.api import Store

_MOST_TOLD = 5
_MOST_CHARTED = 40
_TONES: dict[str, Tone] = {"passed": "passed", "failed": "failed", "error": "error"}
_OTHERWISE = {
    "failed": "failed the gate",
    "error": "could not run",
    "pending": "did not finish",
    "capped": "reached the cap",
    "open": "left the result open",
}


def campaign_report(store: Store, campaign_id: str, across: str = PROMPT) -> Report:
    """`across` is the axis along the top of the heat map of pass rates."""
    if not (campaign := stored_campaign(store, campaign_id)):
        raise SpanscoreError(f"No campaign has the id {campaign_id!r}.")
    found = findings(store, campaign)
    blocks = [
        _conclusion(found),
        *(Text(warning, warning=True) for warning in found["warnings"]),
        *_cells(found),
        *_troubles(found),
        *by_axis(found, across),
        *pairwise(found),
        *by_item(found),
    ]
    subtitle = f"{counted(len(campaign.cells), 'cell')}, {campaign.campaign_id}"
    return Report(campaign.pack, subtitle, blocks, found)


def plan_report(runner: CampaignRunner) -> Report:
    """What is still to run, and what it may cost."""
    axes, total = axes_of(runner.campaign), runner.estimate
    cells = [{"variant": due.cell.variant, **_figures(due.estimate)} for due in runner.due]
    rows = [
        [
            *due.cell.variant.values(),
            f"{due.estimate.items:,}" if due.estimate.items or due.size == 0 else UNKNOWN,
            *(f"{n:,}" for n in (due.estimate.target_calls, due.estimate.calls)),
            f"{due.estimate.cached_calls:,}",
            dollars(due.estimate.likely_usd) + "+" * bool(due.estimate.unpriced_calls),
        ]
        for due in runner.due
    ]
    header = [*axes, "items", "target calls", "model calls", "cached", "likely cost"]
    table = Table(header, rows, numeric=range(len(axes), len(header)))
    data = {"pack": runner.campaign.pack, "axes": axes, "cells": cells, **_figures(total)}
    return Report(runner.campaign.pack, f"a plan of {counted(len(rows), 'cell')}", [table], data)


def _figures(estimate: Estimate) -> Found:
    return {name: value for name, value in vars(estimate).items() if isinstance(value, int | float)}


def _standing(cell: Found) -> str:
    """One word for its state and its gate."""
    gate = cell["gate"] or {}
    if gate.get("passed") is False:
        return "failed"
    if cell["state"] in ("pending", "error", "capped"):
        return str(cell["state"])
    return "open" if not gate.get("passed") else "passed" if gate["checks"] else "done"


def _conclusion(found: Found) -> Conclusion:
    cells = found["cells"]
    counts = Counter(map(_standing, cells))
    of_all = f"of {counted(len(cells), 'cell')}"
    reasons = [
        f"{counts[word]} {of_all} {did}." for word, did in _OTHERWISE.items() if counts[word]
    ]
    reasons = reasons or [f"Every cell {'met the gate' if counts['passed'] else 'ran'}."]
    if supported := list(_supported(found)):
        reasons += supported[:_MOST_TOLD]
        if (more := len(supported) - _MOST_TOLD) > 0:
            reasons.append(f"The data supports {counted(more, 'more difference')}.")
    elif found["comparisons"]:
        reasons.append("There are too few items, or too small differences, to tell cells apart.")
    if counts["failed"]:
        return Conclusion("FAILED", "failed", reasons)
    if found["gate"]["passed"] is None:
        return Conclusion("OPEN", "error" if counts["error"] else "skipped", reasons)
    return Conclusion("PASSED" if counts["passed"] else "DONE", "passed", reasons)


def _supported(found: Found) -> Iterator[str]:
    """The largest differences in pass rate first, then those that only the mean score shows."""
    told = []
    for group in found["comparisons"]:
        names, title = names_in(group, found), len(found["comparisons"]) > 1 and title_of(group)
        for pair in group["pairs"]:
            held = [key for key in ("pass_rate", "mean") if pair[key] and pair[key]["supported"]]
            if not held:
                continue
            difference, by_rate = pair[held[0]]["difference"], held[0] == "pass_rate"
            ahead, behind = (pair["row"], pair["column"])[:: 1 if difference > 0 else -1]
            size = abs(difference)
            by = f"{size * 100:.1f} points" if by_rate else f"{written(size)} in mean score"
            said = f"{names[ahead]} is ahead of {names[behind]} by {by}"
            told.append((by_rate, size, f"{said} ({title})." if title else f"{said}."))
    return (said for *_, said in sorted(told, key=lambda one: one[:2], reverse=True))


def _cells(found: Found) -> Iterator[Block]:
    cells = found["cells"]
    axes = varying([cell["variant"] for cell in cells])
    yield Heading("Cells")
    if len(cells) <= _MOST_CHARTED:
        marks = [Mark(name_of(c["variant"], axes), c["pass_rate"], c["ci95"]) for c in cells]
        yield Chart("intervals", "Pass rate, with 95% intervals", {"": marks})
    columns = {
        OUTCOMES: [outcomes(cell) if cell["run_id"] else UNKNOWN for cell in cells],
        "pass rate": [written(cell["pass_rate"], "rate") for cell in cells],
        "95% interval": [between(cell["ci95"], "rate") for cell in cells],
        "mean": [written(cell["mean"]) for cell in cells],
        "cost": [written((cell["usage"] or {}).get("cost_usd"), "usd") for cell in cells],
        "p50": [_time(cell, "p50_seconds") for cell in cells],
        "p95": [_time(cell, "p95_seconds") for cell in cells],
    }
    columns = {name: texts for name, texts in columns.items() if set(texts) != {UNKNOWN}}
    rows: list[list[str | Cell]] = [
        [
            Cell(str(cell["cell"]), link=link_to(cell)),
            *(name_of(cell["variant"], [axis]) for axis in axes),
            Cell(word := _standing(cell), _TONES.get(word, None if word == "done" else "skipped")),
            *(texts[place] for texts in columns.values()),
        ]
        for place, cell in enumerate(cells)
    ]
    header = ["#", *axes, "state", *columns]
    yield Table(header, rows, numeric=[0, *range(len(axes) + 2, len(header))])
    if fixed := [f"{a} is {labels[0]}" for a, labels in found["axes"].items() if a not in axes]:
        yield Text(f"In every cell, {' and '.join(fixed)}.")
    if "cost" in columns or found["cost_usd"]:
        spent = dollars(found["cost_usd"])
        yield Text(f"A cell's cost is its target's. With the judges, the campaign spent {spent}.")


def _time(cell: Found, key: str) -> str:
    seconds = (cell["usage"] or {}).get(key)
    return written(None if seconds is None else seconds * 1000, "ms")


def _troubles(found: Found) -> Iterator[Block]:
    """Cells with the same trouble, such as a missing key, are told together."""
    axes = varying([cell["variant"] for cell in found["cells"]])
    alike: defaultdict[tuple[str, str], list[Found]] = defaultdict(list)
    for cell in found["cells"]:
        if (word := _standing(cell)) not in ("passed", "done", "pending"):
            alike[word, cell["problem"] or " ".join(cell["gate"]["reasons"])].append(cell)
    troubles = [
        Finding(
            word,
            _TONES.get(word, "skipped"),
            listed([name_of(cell["variant"], axes) for cell in cells], len(cells), 4)
            + (f" (run {cells[0]['run_id']})" if len(cells) == 1 and cells[0]["run_id"] else ""),
            reason,
            link_to(cells[0]),
        )
        for (word, reason), cells in alike.items()
    ]
    if troubles:
        yield Heading("Cells that did not pass")
        yield Findings(troubles)
