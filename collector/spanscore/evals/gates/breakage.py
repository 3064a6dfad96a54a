"""Where each of some failing items went wrong: the stage, the reason and the span."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from spanscore.evals.repeats import MOST_LISTED
from spanscore.store.api import Store, among, as_list

_OF_A_RUN = """
    SELECT item_id AS id, input, s.*
    FROM scores s JOIN items i USING (run_id, item_id, repeat) WHERE run_id = $run"""
_OF_TRAFFIC = "SELECT trace_id AS id, * FROM latest_scores"
_FAILURES = f"""
    SELECT id, left(input, 200) AS input, stage, reason, trace_id, blamed_span_id AS span_id
    FROM chosen WHERE outcome = 'failed' AND id IN {among("items")}
    QUALIFY row_number() OVER (PARTITION BY id, stage ORDER BY scored_at) = 1
    ORDER BY blamed_span_id IS NULL, scored_at"""
_SPANS = f"""
SELECT trace_id, span_id, name FROM spans
WHERE trace_id IN {among("traces")} AND span_id IN {among("spans")}"""


def first_failures(
    store: Store, run_id: str | None, stages: Mapping[str, Sequence[str]]
) -> list[dict[str, Any]]:
    """One for each item, from the stages given for it if any. With no run, items are traces."""
    ids = list(islice(stages, MOST_LISTED))
    first: dict[str, dict[str, Any]] = {}
    query = f"WITH chosen AS ({_OF_A_RUN if run_id else _OF_TRAFFIC}) {_FAILURES}"
    for row in store.query(query, {"run": run_id, "items": as_list(ids)}).to_pylist():
        if row["stage"] in (stages[row["id"]] or [row["stage"]]):
            first.setdefault(row["id"], row)
    return with_span_names(store, [first[id_] for id_ in ids if id_ in first])


def with_span_names(store: Store, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    blamed = [(row["trace_id"], row["span_id"]) for row in rows if row["span_id"]]
    names = {}
    if blamed:
        traces, spans = map(as_list, zip(*blamed, strict=True))
        found = store.query(_SPANS, {"traces": traces, "spans": spans}).to_pylist()
        names = {(span["trace_id"], span["span_id"]): span["name"] for span in found}
    return [{**row, "span": names.get((row["trace_id"], row["span_id"]))} for row in rows]
