"""Each item of a run, folded: what went in and came out, and how it was scored."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Details,
    Heading,
    Link,
    Passage,
    Table,
    Text,
)
from spanscore.analysis.reports.figures import written
from spanscore.analysis.reports.run.items import StoredItem
from spanscore.analysis.reports.run.totals import Summary
from spanscore.analysis.reports.text import one_line
from spanscore.evals.ledger import TARGET
from spanscore.evals.result import OUTCOMES

_LONGEST_PASSAGE = 50_000
_LONGEST_CELL = 1000
_MOST_ROWS = 100


def item_details(run: Summary, items: Sequence[StoredItem], left_out: int) -> Iterator[Block]:
    if left_out:
        yield Text(
            f"These are {len(items):,} of {len(items) + left_out:,}, failures first. For them all: "
            f"spanscore show {run['run_id']} --export results.xlsx"
        )
    for item in items:
        title = item["id"][:8] if item["id"] == item["trace_id"] else one_line(item["id"], 100)
        if run.get("repeats"):
            title += f", try {item['repeat'] + 1}"
        if item["input"]:
            title += f" · {one_line(item['input'][:1000], 90)}"
        yield Details(title, list(item_blocks(item)), item["outcome"])


def _passage(name: str, text: str) -> Passage:
    if (cut := len(text) - _LONGEST_PASSAGE) > 0:
        return Passage(f"{name} (without its last {cut:,} characters)", text[:_LONGEST_PASSAGE])
    return Passage(name, text)


def item_blocks(item: StoredItem) -> Iterator[Block]:
    source = f" ({item['prompt_source']})" if item["prompt_source"] else ""
    texts = {
        "Input": item["input"],
        f"Prompt{source}": item["prompt"],
        "Output": item["output"],
        "Expected output": item["expected_output"],
        "Metadata": _text(item["metadata"] or None),
    }
    yield from (_passage(name, text) for name, text in texts.items() if text is not None)
    took = [written(item["duration_ms"], "ms")] if item["duration_ms"] is not None else []
    if facts := [*took, *_cost(item), *([f"trace {item['trace_id']}"] if item["trace_id"] else [])]:
        yield Text(" · ".join(facts))
    yield Heading("Scores")
    yield _scores(item["scores"])
    if calls := item["tool_calls"]:
        rows = [
            (
                Cell(f"{one['name']} (failed)", "failed") if one["error"] else one["name"] or "",
                *(
                    one_line(_text(one[part]) or "", _LONGEST_CELL)
                    for part in ("arguments", "result")
                ),
            )
            for one in calls[:_MOST_ROWS]
        ]
        yield Heading("Tool calls in the trace")
        yield Table(["tool", "arguments", "result"], rows, more=len(calls) - len(rows))
    if item["model_calls"]:
        yield Heading("Model calls that spanscore made")
        yield from map(_model_call, item["model_calls"])


def _scores(scores: list[Summary]) -> Table:
    if len(scores) > _MOST_ROWS:
        scores = sorted(scores, key=lambda one: OUTCOMES.index(one["outcome"]))
    header = ["stage", "outcome", "score", "reason", *["span"] * any(s["span_id"] for s in scores)]
    rows = [
        (
            one["stage"],
            Cell(one["outcome"], one["outcome"]),
            written(one["score"]),
            one_line(": ".join(filter(None, (one["label"], one["reason"]))), _LONGEST_CELL),
            _span(one),
        )[: len(header)]
        for one in scores[:_MOST_ROWS]
    ]
    return Table(header, rows, [2], len(scores) - len(rows))


def _span(score: Summary) -> Cell:
    trace_id, span_id = score["trace_id"], score["span_id"]
    link = Link("trace", trace_id, span_id) if trace_id and span_id else None
    return Cell(one_line(score["span"] or span_id or "", 100), link=link)


def _model_call(call: Summary) -> Details:
    messages = call["messages"] if isinstance(call["messages"], list) else []
    texts = [
        *((str(one.get("role")).capitalize(), _text(one.get("content"))) for one in messages),
        ("Reply", call["reply"]),
        ("Error", call["error"]),
    ]
    who = ["The agent under test"] if call["model"] == TARGET else [call["stage"], call["model"]]
    facts = [*who, *_cost(call), *["from the cache"] * call["cached"]]
    blocks = [_passage(name, text) for name, text in texts if text is not None]
    return Details(" · ".join(facts), blocks, "error" if call["error"] else None)


def _cost(of: Summary) -> Iterator[str]:
    for key, word in (("input_tokens", "in"), ("output_tokens", "out")):
        if of[key] is not None:
            yield f"{of[key]:,} tokens {word}"
    if of["cost_usd"] is not None:
        yield written(of["cost_usd"], "usd")


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
