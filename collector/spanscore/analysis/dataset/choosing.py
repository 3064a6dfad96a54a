"""Which traces a dataset is made of, and how they were scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spanscore.analysis.export import Export
from spanscore.analysis.listing import stored_pack
from spanscore.errors import SpanscoreError
from spanscore.evals.sources import Filter
from spanscore.evals.wording import suggestion
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

_TIMEOUT = 600
_COLUMNS = "pack, stage, outcome, reason, blamed_span_id, scored_at"
# A session's score is that of the turn which it blames, or of every turn if it blames none.
_SCORES = f"""(
    SELECT trace_id, {_COLUMNS} FROM latest_scores
    UNION ALL
    SELECT t.trace_id, {_COLUMNS} FROM scored_sessions c JOIN traces t USING (session_id)
    WHERE blamed_span_id IS NULL
        OR (t.trace_id, blamed_span_id) IN (SELECT trace_id, span_id FROM spans))"""


class Selection(NamedTuple):
    """A trace has to meet all that is given."""

    ids: Sequence[str] = ()
    wanted: Filter = Filter()
    failed: bool = False
    pack: str | None = None
    stage: str | None = None


@dataclass
class Verdicts:
    """A trace's newest scores, from every pack."""

    outcomes: set[str] = field(default_factory=set)
    failures: list[dict[str, str | None]] = field(default_factory=list)


def chosen_traces(store: Store, selection: Selection) -> list[str]:
    """Newest first, unless they are only named."""
    ids, wanted, failed, pack, stage = selection
    found = Export(store, ids, wanted).trace_ids if ids else wanted.stored(store)
    if any(wanted) or not ids:
        found.reverse()
    if not (failed or pack or stage):
        return found

    scope = {"pack": pack and stored_pack(store, pack), "stage": stage}
    of_pack = "pack = coalesce($pack, pack)"
    if stage:
        query = f"SELECT DISTINCT stage FROM scores WHERE {of_pack} ORDER BY stage"
        if stage not in (stages := store.query(query, scope, timeout=_TIMEOUT)[0].to_pylist()):
            raise SpanscoreError(f"No stage {stage!r} has scores{suggestion(stage, stages) or '.'}")
    outcomes = "'failed'" if failed else "'failed', 'passed'"
    query = (
        f"SELECT DISTINCT trace_id FROM {_SCORES} WHERE {of_pack}"
        f" AND stage = coalesce($stage, stage) AND outcome IN ({outcomes})"
    )
    if not (pack or stage):
        query += " UNION SELECT trace_id FROM traces WHERE error"
    scored = set(store.query(query, scope, timeout=_TIMEOUT)[0].to_pylist())
    return [trace_id for trace_id in found if trace_id in scored]


def verdicts_of(store: Store, trace_ids: Sequence[str]) -> dict[str, Verdicts]:
    table = store.query(
        "SELECT trace_id, list(DISTINCT outcome), list({pack: pack, stage: stage, reason: reason,"
        " span_id: blamed_span_id} ORDER BY pack, scored_at) FILTER (outcome = 'failed')"
        f" FROM {_SCORES} WHERE trace_id IN {among('ids')} GROUP BY trace_id",
        {"ids": as_list(trace_ids)},
        timeout=_TIMEOUT,
    )
    return {
        trace_id: Verdicts(set(outcomes), failures or [])
        for trace_id, outcomes, failures in results.rows(table)
    }
