"""A diagnosis, as far as it goes without a model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spanscore.analysis.diagnosis.causes import Cause, causes_of
from spanscore.analysis.diagnosis.contrasts import Contrasts, contrasts_of
from spanscore.evals.campaigns import stored_campaign
from spanscore.evals.runs.naming import resolve_run
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store import results
from spanscore.store.api import Store, among, as_list


class Diagnosis(NamedTuple):
    run_ids: list[str]
    outcomes: Counter[str]  # of the items, each repeat counted
    causes: list[Cause]  # the commonest first
    contrasts: Contrasts


def diagnose_runs(store: Store, runs: Sequence[str]) -> Diagnosis:
    """A run is named as in `resolve_run`, or by its campaign. A live one is taken as it stands."""
    run_ids = sorted({run_id for name in runs for run_id in _runs_of(store, name)})
    outcomes = store.query(
        f"SELECT outcome, count(*) FROM (SELECT {OVERALL_SQL} AS outcome FROM scores"
        f" WHERE run_id IN {among('runs')} GROUP BY run_id, item_id, repeat) GROUP BY outcome",
        {"runs": as_list(run_ids)},
        timeout=600,
    )
    return Diagnosis(
        run_ids,
        Counter(dict(map(tuple, results.rows(outcomes)))),
        causes_of(store, run_ids),
        contrasts_of(store, run_ids),
    )


def _runs_of(store: Store, name: str) -> list[str]:
    campaign = stored_campaign(store, name)
    cells = [cell for cell in campaign.cells if cell.state != "error"] if campaign else []
    return [cell.run_id for cell in cells if cell.run_id] or [resolve_run(store, name)]
