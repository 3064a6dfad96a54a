"""A page of a run's items, chosen by outcome, stage and text."""

from collections import defaultdict
from typing import Any, NamedTuple

from spanscore.evals.result import OUTCOMES, Outcome
from spanscore.evals.totals import OVERALL_SQL, WORST_FIRST_SQL
from spanscore.store.api import Store, among, as_list

_LONGEST_TEXT = 400

_OF_STAGE = "run_id = $run AND stage = coalesce($stage, stage)"
_HOLDS_TEXT = f"""
    SEMI JOIN (
        SELECT item_id, repeat FROM items WHERE run_id = $run AND contains(
            lower(concat_ws(chr(10), item_id, input, output, expected_output, metadata)),
            lower($text))
        UNION ALL
        SELECT item_id, repeat FROM scores WHERE {_OF_STAGE}
            AND contains(lower(concat_ws(chr(10), label, reason)), lower($text))
    ) USING (item_id, repeat)"""
_TEXTS = f"""
SELECT item_id, repeat, trace_id, left(input, {_LONGEST_TEXT}) AS input,
    left(output, {_LONGEST_TEXT}) AS output
FROM items WHERE run_id = $run AND item_id IN {among("ids")}"""
# A stage may score several spans of an item, of which the worst decides.
_VERDICTS = f"""
SELECT item_id, repeat, stage, outcome, score, label, left(reason, {_LONGEST_TEXT}) AS reason
FROM scores WHERE {_OF_STAGE} AND item_id IN {among("ids")}
QUALIFY row_number() OVER (
    PARTITION BY item_id, repeat, stage ORDER BY {WORST_FIRST_SQL}, scored_at) = 1
ORDER BY {WORST_FIRST_SQL}, scored_at"""


class FoundItem(NamedTuple):
    """One try at an item, with the start of each text."""

    id: str
    repeat: int
    outcome: Outcome
    trace_id: str | None
    input: str | None
    output: str | None
    verdicts: list[dict[str, Any]]  # one for each stage, the worst first


class FoundItems(NamedTuple):
    items: list[FoundItem]
    counts: dict[Outcome, int]  # of all that hold the text, whatever outcome was asked for


def search_items(
    store: Store,
    run_id: str,
    *,
    outcome: Outcome | None = None,
    stage: str | None = None,
    text: str = "",
    newest_first: bool = False,
    skip: int = 0,
    limit: int = 50,
) -> FoundItems:
    """Failures come first. With a stage, an item's outcome is that stage's."""
    asked = {"run": run_id, "stage": stage, "text": text, "outcome": outcome}
    [found] = store.query(
        f"""
        WITH tries AS MATERIALIZED (
            SELECT item_id, repeat, {OVERALL_SQL} AS outcome, min(scored_at) AS time
            FROM scores {_HOLDS_TEXT if text else ""} WHERE {_OF_STAGE} GROUP BY ALL),
        chosen AS (
            SELECT {WORST_FIRST_SQL} AS rank, epoch_us(time) * {-1 if newest_first else 1} AS time,
                length(item_id) AS size, item_id, repeat, outcome
            FROM tries WHERE outcome = coalesce($outcome, outcome)
            ORDER BY ALL LIMIT {limit:d} OFFSET {skip:d})
        SELECT (SELECT histogram(outcome) FROM tries) AS counts,
            (SELECT list((item_id, repeat, outcome)::STRUCT(id TEXT, repeat INT, outcome TEXT)
                ORDER BY rank, time, size, item_id, repeat) FROM chosen) AS chosen""",
        asked,
    ).to_pylist()
    chosen, counts = found["chosen"] or [], dict(found["counts"] or ())
    of_page = {**asked, "ids": as_list([one["id"] for one in chosen])}
    texts = {
        (row.pop("item_id"), row.pop("repeat")): row
        for row in store.query(_TEXTS, of_page).to_pylist()
    }
    verdicts = defaultdict(list)
    for row in store.query(_VERDICTS, of_page).to_pylist():
        verdicts[row.pop("item_id"), row.pop("repeat")].append(row)

    def item(one: dict[str, Any]) -> FoundItem:
        key = one["id"], one["repeat"]
        # A live run may have scored an item that it has yet to save.
        own = texts.get(key) or dict.fromkeys(("trace_id", "input", "output"))
        return FoundItem(**one, **own, verdicts=verdicts[key])

    return FoundItems(list(map(item, chosen)), {one: counts.get(one, 0) for one in OUTCOMES})


def stages_of(store: Store, run_id: str) -> list[str]:
    query = "SELECT stage FROM scores WHERE run_id = $run GROUP BY ALL ORDER BY min(scored_at), 1"
    return list(store.query(query, {"run": run_id})[0].to_pylist())
