"""A run's items with all that is stored about them, as many as a report has room for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from spanscore.evals.gates.breakage import with_span_names
from spanscore.evals.result import OUTCOMES
from spanscore.evals.totals import OVERALL_SQL, WORST_FIRST_SQL
from spanscore.store.api import Store, among, as_list

MOST_ITEMS = 500
MOST_CHARACTERS = 20_000_000

StoredItem = dict[str, Any]  # one try at an item; the keys are public

_PIECE = 100
_CHOSEN = f"""
SELECT item_id AS id, repeat, outcome, count(*) OVER () AS total FROM (
    SELECT item_id, repeat, {OVERALL_SQL} AS outcome, min(scored_at) AS time
    FROM scores WHERE run_id = $run GROUP BY ALL)
ORDER BY {WORST_FIRST_SQL}, item_id NOT IN {among("first")}, time, id, repeat
LIMIT $most"""
_OF_TRIES = (
    f"run_id = $run AND item_id IN {among('ids')} AND repeat || ' ' || item_id IN {among('tries')}"
)
_ITEMS = f"""
SELECT item_id, repeat, input, output, expected_output, metadata::TEXT AS metadata, prompt,
    prompt_source, trace_id, session_id, duration_ms, cost_usd, input_tokens, output_tokens
FROM items WHERE {_OF_TRIES}"""
_SCORES = f"""
SELECT item_id, repeat, stage, outcome, score, label, reason, trace_id,
    coalesce(blamed_span_id, span_id) AS span_id
FROM scores WHERE {_OF_TRIES} ORDER BY scored_at"""
_MODEL_CALLS = f"""
SELECT item_id, repeat, stage, coalesce(reported_model, model) AS model,
    messages::TEXT AS messages, reply, error, input_tokens, output_tokens, cost_usd, cached
FROM eval_calls WHERE {_OF_TRIES} ORDER BY time"""
_TOOL_CALLS = f"""
SELECT trace_id, name, arguments::TEXT AS arguments, result, error
FROM tool_calls WHERE trace_id IN {among("traces")} ORDER BY position"""


def read_items(
    store: Store, run_id: str, first: Sequence[str] = ()
) -> tuple[list[StoredItem], int]:
    """Failures come first, starting with these ids. Also gives how many were left out."""
    asked = {"run": run_id, "first": as_list(first), "most": MOST_ITEMS}
    chosen = store.query(_CHOSEN, asked, timeout=600).to_pylist()
    items: list[StoredItem] = []
    characters = 0
    for item in _filled_in(store, run_id, chosen):
        items.append(item)
        if (characters := characters + len(str(item))) > MOST_CHARACTERS:
            break
    return items, chosen[0]["total"] - len(items) if chosen else 0


def tries_of(store: Store, run_id: str, item_id: str) -> list[StoredItem]:
    """The `id`, `repeat` and `outcome` of each."""
    query = (
        f"SELECT item_id AS id, repeat, {OVERALL_SQL} AS outcome FROM scores"
        " WHERE run_id = $run AND item_id = $id GROUP BY ALL ORDER BY repeat"
    )
    return list(store.query(query, {"run": run_id, "id": item_id}).to_pylist())


def read_item(
    store: Store, run_id: str, item_id: str, repeat: int | None = None
) -> StoredItem | None:
    """With no `repeat`, the first try that went worst."""
    tries = [one for one in tries_of(store, run_id, item_id) if repeat in (None, one["repeat"])]
    tries.sort(key=lambda one: OUTCOMES.index(one["outcome"]))
    return _piece(store, run_id, tries[:1])[0] if tries else None


def _filled_in(store: Store, run_id: str, chosen: list[StoredItem]) -> Iterator[StoredItem]:
    for start in range(0, len(chosen), _PIECE):
        yield from _piece(store, run_id, chosen[start : start + _PIECE])


def _piece(store: Store, run_id: str, chosen: list[StoredItem]) -> list[StoredItem]:
    asked = {
        "run": run_id,
        "ids": as_list([one["id"] for one in chosen]),
        "tries": as_list([f"{one['repeat']} {one['id']}" for one in chosen]),
    }
    stored = store.query(_ITEMS, asked, timeout=600)
    # A live run may have scored an item that it has yet to save.
    unknown = dict.fromkeys(stored.column_names[2:])
    items: dict[tuple[str, int], StoredItem] = {
        (one["id"], one["repeat"]): {key: one[key] for key in ("id", "repeat", "outcome")}
        | unknown
        | {"tool_calls": [], "scores": [], "model_calls": []}
        for one in chosen
    }

    def owner(row: dict[str, Any]) -> StoredItem:
        return items[row.pop("item_id"), row.pop("repeat")]

    for row in stored.to_pylist():
        owner(row).update(row, metadata=_parsed(row["metadata"]))
    for row in with_span_names(store, store.query(_SCORES, asked, timeout=600).to_pylist()):
        owner(row)["scores"].append(row)
    for row in store.query(_MODEL_CALLS, asked, timeout=600).to_pylist():
        owner(row)["model_calls"].append(row | {"messages": _parsed(row["messages"])})
    calls = {item["trace_id"]: item["tool_calls"] for item in items.values() if item["trace_id"]}
    for row in store.query(_TOOL_CALLS, {"traces": as_list(calls)}, timeout=600).to_pylist():
        calls[row.pop("trace_id")].append(row | {"arguments": _parsed(row["arguments"])})
    return [item | {"tool_calls": calls.get(item["trace_id"], [])} for item in items.values()]


def _parsed(text: str | None) -> Any:
    try:
        return text and json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):  # DuckDB's JSON is laxer
        return text
