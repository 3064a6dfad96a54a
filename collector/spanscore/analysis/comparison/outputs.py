"""The two outputs of items that broke or were fixed, with the words in which they differ."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from spanscore.analysis.comparison.report import Found, where_calls_part, why
from spanscore.analysis.reports.blocks import Link
from spanscore.analysis.reports.text import lines
from spanscore.store.api import Store, among, as_list

LONGEST_TEXT = 2000

_WORD = re.compile(r"\s*\w+|\s*\W")
_TEXTS = ", ".join(
    f"if(length({name}) > {LONGEST_TEXT}, left({name}, {LONGEST_TEXT}) || '…', {name}) AS {name}"
    for name in ("input", "output", "expected_output")
)
_OF_A_RUN = f"""
SELECT item_id, repeat, {_TEXTS} FROM items WHERE run_id = $run AND item_id IN {among("ids")}"""
_OF_TRAFFIC = f"""
SELECT trace_id AS item_id, 0 AS repeat, {_TEXTS}
FROM (SELECT *, NULL::TEXT AS expected_output FROM traces) WHERE trace_id IN {among("ids")}"""


class Piece(NamedTuple):
    text: str
    differs: bool


class Output(NamedTuple):
    pieces: list[Piece]
    item: Link  # to all of it
    repeat: int
    trace_id: str | None


class Pair(NamedTuple):
    id: str
    input: str | None
    expected_output: str | None
    stage: str | None  # in which it broke or was fixed
    reason: str  # why the failing side failed
    blamed: Link | None
    calls: str  # where the tool calls part
    a: Output
    b: Output


def side_by_side(store: Store, found: Found, how: str, places: range) -> list[Pair]:
    """Some of the items that a comparison found, where `how` is `broken` or `fixed`."""
    items = [found[how][place] for place in places]
    old = _texts(store, found["a"]["run_id"], [item["a_id"] for item in items])
    new = _texts(store, found["b"]["run_id"], [item["id"] for item in items])

    def output(item: Found, side: str, id_: str, pieces: list[Piece]) -> Output:
        run_id = found[side]["run_id"]
        link = Link("run", run_id, id_) if run_id else Link("trace", id_)
        return Output(pieces, link, item[f"{side}_repeat"], item[f"{side}_trace_id"])

    def pair(item: Found) -> Pair:
        a = old.get((item["a_id"], item["a_repeat"]), {})
        b = new.get((item["id"], item["b_repeat"]), {})
        before, after = _pieces(a.get("output") or "", b.get("output") or "")
        blamed = item.get("trace_id") and item.get("span_id")
        return Pair(
            item["id"],
            b.get("input"),
            b.get("expected_output"),
            item["stage"],
            why(item, how),
            Link("trace", item["trace_id"], item["span_id"]) if blamed else None,
            where_calls_part(item),
            output(item, "a", item["a_id"], before),
            output(item, "b", item["id"], after),
        )

    return list(map(pair, items))


def _texts(store: Store, run_id: str | None, ids: list[str]) -> dict[tuple[str, int], Any]:
    rows = store.query(_OF_A_RUN if run_id else _OF_TRAFFIC, {"run": run_id, "ids": as_list(ids)})
    return {(row["item_id"], row["repeat"]): row for row in rows.to_pylist()}


def _pieces(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Texts that have little in common are left unmarked, since all of them would be."""
    a, b = _WORD.findall(lines(old)), _WORD.findall(lines(new))
    matcher = SequenceMatcher(None, a, b)
    marked = matcher.ratio() >= 0.3
    before: list[Piece] = []
    after: list[Piece] = []
    for tag, a_from, a_to, b_from, b_to in matcher.get_opcodes():
        for pieces, words in ((before, a[a_from:a_to]), (after, b[b_from:b_to])):
            text = "".join(words)
            bare = text.lstrip() or text
            pieces += Piece(text.removesuffix(bare), False), Piece(bare, marked and tag != "equal")
    return [one for one in before if one.text], [one for one in after if one.text]
