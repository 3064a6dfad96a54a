"""Items that fail in one run after another."""

from collections.abc import Sequence
from typing import NamedTuple

from spanscore.analysis.listing import ListedRun
from spanscore.evals.pairing import Pairing
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

# For each run, its items that also failed in the run before, and in how many in a row.
Streaks = dict[str, dict[str, int]]

_MOST_KEPT = 50
_CHOSEN = f"run_id IN {among('runs')} AND item_id IN {among('items')}"


class StuckItem(NamedTuple):
    run_id: str  # the latest
    item_id: str
    runs: int
    input: str | None
    stage: str
    reason: str | None


def lengthened(streaks: dict[str, int], pairing: Pairing) -> dict[str, int]:
    before, after = pairing.old.tries(), pairing.new.tries()
    return {
        pairing.new.ids[new]: streaks.get(pairing.old.ids[old], 1) + 1
        for new, old in pairing.pairs.items()
        if "f" in after[new] and "f" in before[old]
    }


def stuck_items(
    store: Store, runs: Sequence[ListedRun], streaks: Streaks
) -> tuple[list[StuckItem], int]:
    """Those that have failed longest, up to the latest run of each variant, and their number."""
    latest = {run.variant_in_words: run.run_id for run in runs if run.state == "finished"}
    found = [
        (run_id, item_id, streak)
        for run_id in latest.values()
        for item_id, streak in streaks.get(run_id, {}).items()
    ]
    kept = sorted(found, key=lambda one: -one[2])[:_MOST_KEPT]
    table = store.query(
        "SELECT DISTINCT ON (run_id, item_id) run_id, item_id, input, stage, reason"
        f" FROM (FROM scores WHERE outcome = 'failed' AND {_CHOSEN})"
        f" LEFT JOIN (FROM items WHERE {_CHOSEN}) USING (run_id, item_id) ORDER BY scored_at",
        {"runs": as_list(latest.values()), "items": as_list([one[1] for one in kept])},
        timeout=600,
    )
    why = {(run_id, item_id): rest for run_id, item_id, *rest in results.rows(table)}
    return [StuckItem(*one, *why[one[:2]]) for one in kept], len(found)
