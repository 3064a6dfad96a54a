"""A comparison's findings as a report."""

from collections.abc import Iterator
from typing import Any

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Conclusion,
    Finding,
    Findings,
    Heading,
    Link,
    Mark,
    Report,
    Table,
    Text,
    Tone,
    Unit,
)
from spanscore.analysis.reports.figures import between, written
from spanscore.analysis.reports.text import one_line
from spanscore.evals.wording import counted, listed

_COUNTS = ("items", "passed", "failed", "skipped", "errors")
_EFFORT: dict[str, tuple[str, Unit]] = {
    "duration_ms": ("time", "ms"),
    "cost_usd": ("cost", "usd"),
    "input_tokens": ("input tokens", "number"),
    "output_tokens": ("output tokens", "number"),
}
_LONGEST_NAME, _LONGEST_REASON = 80, 200
_WORDS = {"passed": "BETTER", "failed": "WORSE", None: "NO CLEAR DIFFERENCE"}

Found = dict[str, Any]


def comparison_report(found: Found, *, items: bool = True) -> Report:
    """Without `items`, the caller shows those that broke or were fixed."""
    blocks = [
        _conclusion(found),
        *_sides(found),
        *_rates(found),
        *_means(found),
        *(block for how in ("broken", "fixed") if items for block in _changed(found, how)),
        *_changes(found),
    ]
    return Report(
        "Comparison", f"A is {found['a']['name']}, B is {found['b']['name']}", blocks, found
    )


def _conclusion(found: Found) -> Conclusion:
    rate, counts = found["pass_rate"], found["counts"]
    if rate["difference"] is None:
        return Conclusion("NOT COMPARABLE", "skipped", ["No item passed or failed on both sides."])
    reasons = [
        f"The pass rate went from {written(rate['a'], 'rate')} to {written(rate['b'], 'rate')}: "
        f"{written(rate['difference'], 'points')} points"
        + (f" ({between(rate['ci95'], 'points')})." if rate["ci95"] else ", from one session.")
    ]
    if found["matched"]:
        alike = "item" if found["paired"] else "shared input"
        told = f"{counts['broken']:,} broken and {counts['fixed']:,} fixed"
        reasons.append(f"Of {counted(found['matched'], alike)}: {told}.")
    if (errors := [found[side]["errors"] for side in "ab"]) != [0, 0]:
        reasons.append("Errors are left out of the rates: {:,} in A and {:,} in B.".format(*errors))
    if any(change["axis"] == "scoring" for change in found["changes"]):
        reasons.append("The scoring differs, which may be the cause of any difference.")
    tone = _direction(rate)
    return Conclusion(_WORDS[tone], tone or "skipped", reasons)


def _sides(found: Found) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        [
            side.upper(),
            Cell(one["name"], link=Link("run", one["run_id"]) if one["run_id"] else None),
            *(f"{one[count]:,}" for count in _COUNTS),
        ]
        for side, one in (("a", found["a"]), ("b", found["b"]))
    ]
    yield Table(["", "side", *_COUNTS], rows, numeric=range(2, 7))
    if not found["paired"]:
        yield Text("The sides hold different items, so they may also differ in what was asked.")
        return
    for name, only in (("added", "B"), ("removed", "A")):
        if count := found["counts"][name]:
            names = listed(found[name], count)
            yield Text(f"Left out, as only in {only}: {counted(count, 'item')} ({names}).")


def _rates(found: Found) -> Iterator[Block]:
    rates = {name: stage["pass_rate"] for name, stage in found["stages"].items()}
    rates["(items)"] = found["pass_rate"]
    yield Heading("Pass rates")
    marks = [Mark(k, v["difference"], v["ci95"], _direction(v)) for k, v in rates.items()]
    yield Chart("intervals", "B minus A, in points, with 95% intervals", {"": marks}, "points")
    rows = [_row(name, rate, "rate", "points", _direction(rate)) for name, rate in rates.items()]
    yield Table(["stage", "A", "B", "points", "95% interval"], rows, numeric=range(1, 5))


def _means(found: Found) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        _row(f"score of {name}", stage["mean"], "number", "number", _direction(stage["mean"]))
        for name, stage in found["stages"].items()
        if stage["mean"] and not _repeats_the_rate(stage)
    ]
    rows += [
        _row(name, figures, unit, unit, None)
        for key, (name, unit) in _EFFORT.items()
        if (figures := found["effort"][key])
    ]
    if rows:
        yield Heading("Means for an item")
        yield Table(["", "A", "B", "B minus A", "95% interval"], rows, numeric=range(1, 5))


def _changed(found: Found, how: str) -> Iterator[Block]:
    if not (items := found[how]):
        return
    yield Heading(f"{how.capitalize()} in B")
    yield Findings([_finding(item, how) for item in items], found["counts"][how] - len(items))


def _changes(found: Found) -> Iterator[Block]:
    if changes := found["changes"]:
        yield Heading("What differs")
        rows = [[one["axis"], one["text"].partition(": ")[2]] for one in changes]
        yield Table(["part", "from A to B"], rows)


def _finding(item: Found, how: str) -> Finding:
    trace_id, broken = item.get("trace_id"), how == "broken"
    return Finding(
        "broke" if broken else "fixed",
        "failed" if broken else "passed",
        one_line(_name(item), _LONGEST_NAME),
        f"{why(item, how)} {where_calls_part(item)}".strip(),
        Link("trace", trace_id, item["span_id"]) if trace_id else None,
    )


def _name(item: Found) -> str:
    """A row's number or a trace's id says less than its input."""
    telling = not (item["id"].isdigit() or item["id"] == item["b_trace_id"])
    return item["id"] if telling or not item.get("input") else f"{item['id'][:8]}: {item['input']}"


def why(item: Found, how: str) -> str:
    who = "B fails" if how == "broken" else "A failed"
    said = f"{who} {item['stage']}" if item["stage"] else who
    said += f", at the span {item['span']}" if item.get("span") else ""
    reason = one_line(item.get("reason") or "", _LONGEST_REASON)
    return f"{said}: {reason}" if reason else f"{said}."


def where_calls_part(item: Found) -> str:
    if not (parting := item["divergence"]):
        return "No tool call differs." if item["a_trace_id"] and item["b_trace_id"] else ""
    a, b = (parting[side]["call"] if parting[side] else "no call" for side in "ab")
    return f"They part at tool call {parting['position'] + 1}: A has {a}; B has {b}."


def _row(
    name: str, figures: Found, unit: Unit, change: Unit, tone: Tone | None
) -> list[str | Cell]:
    return [
        name,
        written(figures["a"], unit),
        written(figures["b"], unit),
        Cell(written(figures["difference"], change, signed=True), tone),
        between(figures["ci95"], change, signed=True),
    ]


def _repeats_the_rate(stage: Found) -> bool:
    """As a check that only passes or fails does."""
    rate, mean = stage["pass_rate"], stage["mean"]
    return all(written(rate[side]) == written(mean[side]) for side in "ab")


def _direction(figures: Found) -> Tone | None:
    low, high = figures["ci95"] or (0, 0)
    return "passed" if low > 0 else "failed" if high < 0 else None
