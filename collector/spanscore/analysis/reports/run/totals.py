"""A run's figures, from its summary."""

from collections.abc import Iterator, Mapping
from typing import Any

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Figure,
    Heading,
    Link,
    Mark,
    Scorecard,
    Table,
    Text,
    Tone,
)
from spanscore.analysis.reports.figures import UNKNOWN, between, dollars, written
from spanscore.evals.wording import counted, listed

Summary = Mapping[str, Any]  # as `run --json` prints it

_COUNTS: dict[str, Tone] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "errors": "error",
}


def _counts(run: Summary, stage: str | None = None) -> Iterator[Cell]:
    totals = run if stage is None else run["stages"][stage]
    for name, outcome in _COUNTS.items():
        tone = outcome if outcome in ("failed", "error") else None
        link = Link("items", run["run_id"], stage, outcome)
        yield Cell(f"{totals[name]:,}", tone, link=link) if totals[name] else Cell("0")


def scorecard(run: Summary) -> Scorecard:
    interval = f"({between(run['ci95'], 'rate')})" if run["ci95"] else ""
    counts = (
        Figure(name.capitalize(), cell.text, tone=cell.tone, link=cell.link)
        for name, cell in zip(_COUNTS, _counts(run), strict=True)
    )
    return Scorecard([Figure("Pass rate", written(run["pass_rate"], "rate"), interval), *counts])


def stages(run: Summary) -> Iterator[Block]:
    def row(stage: str | None, totals: Summary) -> list[str | Cell]:
        return [
            stage or "(items)",
            *_counts(run, stage),
            written(totals["pass_rate"], "rate"),
            between(totals["ci95"], "rate"),
            written(totals.get("mean")),
        ]

    header = ["stage", *_COUNTS, "pass rate", "95% interval", "mean"]
    rows = [row(stage, totals) for stage, totals in (*run["stages"].items(), (None, run))]
    yield Table(header, rows, range(1, len(header)))
    for stage, found in run.get("corrected", {}).items():
        yield Text(corrected_in_words(stage, found))


def corrected_in_words(stage: str, found: Summary) -> str:
    about = stage if found["task"] == stage else f"{stage}, on {found['task']}"
    judged, true = (written(found[key], "rate") for key in ("judge_rate", "rate"))
    labels = counted(found["labels"], f"{found['labelled_by']} label")
    told = f"{about}: the judge passes {judged}; by {labels} the true rate is {true}"
    more = found["more_to_halve"]
    halving = f" About {counted(more, 'more label')} would halve that interval." if more else ""
    return f"{told} ({between(found['ci95'], 'rate')}).{halving}"


def stage_chart(run: Summary) -> Iterator[Block]:
    marks = [Mark(name, one["pass_rate"], one["ci95"]) for name, one in run["stages"].items()]
    yield Chart("intervals", "Pass rate, with its 95% interval", {"pass rate": marks})


def repeats(run: Summary) -> Iterator[Block]:
    if not (found := run.get("repeats")):
        return
    series = {
        "pass@k: any of k tries passes": found["pass_at_k"],
        "pass^k: all k tries pass": found["pass_hat_k"],
    }
    marks = {name: [Mark(f"k = {k}", v) for k, v in by_k.items()] for name, by_k in series.items()}
    yield Chart("lines", "The chance that an item passes, by the number of tries", marks)
    header = ["", *(f"k = {k}" for k in found["pass_at_k"])]
    rows = [[name, *(written(v, "rate") for v in by_k.values())] for name, by_k in series.items()]
    yield Table(header, rows, range(1, len(header)))


def repeats_in_brief(run: Summary) -> Iterator[Block]:
    if not (found := run.get("repeats")):
        return
    k = found["count"]
    any_, all_ = (written(found[key].get(str(k)), "rate") for key in ("pass_at_k", "pass_hat_k"))
    flaky = [f"{one['id']} ({one['passed']} of {one['of']})" for one in found["flaky"]]
    told = f"Flaky: {listed(flaky, found['flaky_count'])}." if flaky else "No item is flaky."
    if found["pass_at_k"].get(str(k)) is None:
        yield Text(f"No item has {k} verdicts, so pass@{k} and pass^{k} are unknown. {told}")
    else:
        yield Text(f"pass@{k} is {any_} and pass^{k} is {all_}. {told}")


def aggregates(run: Summary) -> Iterator[Block]:
    for name, figures in run["aggregates"].items():
        yield Heading(name)
        yield from _aggregate("", figures)


def _aggregate(title: str, figures: Summary) -> Iterator[Block]:
    """Groups of figures go side by side, and single ones each on a line."""

    def cell(value: Any) -> str:
        return UNKNOWN if value is None else f"{value:.4g}" if type(value) is float else str(value)

    groups = {name: group for name, group in figures.items() if isinstance(group, dict)}
    if any(isinstance(value, dict) for group in groups.values() for value in group.values()):
        for name, group in groups.items():
            yield from _aggregate(f"{title} {name}".strip(), group)
    elif groups:
        keys = dict.fromkeys(key for group in groups.values() for key in group)
        rows = [[key, *(cell(group.get(key)) for group in groups.values())] for key in keys]
        yield Table([title, *groups], rows, range(1, len(groups) + 1))
    if singles := [[name, cell(value)] for name, value in figures.items() if name not in groups]:
        yield Table([title, ""] if title else (), singles)


def usage(run: Summary) -> Iterator[Block]:
    """What the system under test took."""
    took = run.get("usage") or {}
    figures = []
    if took.get("p50_seconds") is not None:
        times = {"Median time": "p50", "95th percentile": "p95", "Longest": "max"}
        figures += [Figure(k, written(took[f"{v}_seconds"] * 1000, "ms")) for k, v in times.items()]
    if took.get("cost_usd") is not None:
        note = f"{dollars(took['mean_cost_usd'])} an item"
        if unpriced := took.get("unpriced_items"):
            note += f"; {unpriced:,} with no known cost"
        figures.append(Figure("Cost", dollars(took["cost_usd"]), note))
    for name in ("input", "output"):
        if (tokens := took.get(f"{name}_tokens")) is not None:
            figures.append(Figure(f"{name.capitalize()} tokens", f"{tokens:,}"))
    if figures:
        yield Scorecard(figures)


def spending(run: Summary) -> Iterator[Block]:
    """What spanscore's own calls took."""
    spent, parts = run.get("spending", {}), []
    if calls := spent.get("calls"):
        priced = f", {dollars(spent['cost_usd'])}" if spent["cost_usd"] else ""
        unpriced = spent["unpriced_calls"]
        parts.append(f"{counted(calls, 'model call')}{priced}")
        parts += [f"{unpriced:,} with no known price"] * bool(unpriced)
    if cached := spent.get("cached_calls"):
        parts.append(f"{cached:,} from the cache")
    if mock := spent.get("mock_calls"):
        parts.append(f"{mock:,} from the mock model, whose replies are scripted and judge nothing")
    if parts:
        yield Text(f"Models: {'; '.join(parts)}.")
