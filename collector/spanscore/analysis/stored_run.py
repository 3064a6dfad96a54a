"""One stored run: its summary, or its totals so far, and its first failures."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from spanscore.analysis.lookup import SCORE_COLUMNS, StoredScore
from spanscore.evals.gates.verdict import Verdict
from spanscore.evals.labels import correction
from spanscore.evals.run import Run
from spanscore.evals.totals import OVERALL_SQL, Totals
from spanscore.store import results
from spanscore.store.api import Store


@dataclass(frozen=True)
class RunReport:
    summary: dict[str, Any]  # as `run --json` prints it
    problems: list[StoredScore]  # the first few failures and errors of each stage
    skips: list[tuple[str, int, str]]  # each stage's commonest want of evidence, and how common
    finished: bool


def find_run(store: Store, run_id: str, *, problems_per_stage: int = 5) -> RunReport | None:
    of_run = {"id": run_id, "few": problems_per_stage}
    runs = store.query("FROM runs WHERE run_id = $id", of_run).to_pylist()
    if not runs:
        return None
    problems = store.query(
        f"SELECT {SCORE_COLUMNS} FROM scores WHERE run_id = $id AND outcome IN ('failed', 'error')"
        " QUALIFY row_number() OVER (PARTITION BY stage, outcome ORDER BY scored_at) <= $few"
        " ORDER BY outcome, stage, scored_at",
        of_run,
    )
    skips = store.query(
        "SELECT stage, count(*) AS skips, reason FROM scores"
        " WHERE run_id = $id AND skipped_for IN ('evidence', 'cap') GROUP BY stage, reason"
        " QUALIFY row_number() OVER (PARTITION BY stage ORDER BY skips DESC, reason) = 1"
        " ORDER BY min(scored_at)",
        of_run,
    )
    stored = runs[0]["summary"]
    summary = json.loads(stored) if stored else _so_far(store, runs[0]).to_dict()
    corrected = correction.of_run(store, run_id)  # labels mostly come later
    warnings = [*summary["warnings"], *correction.uncorrected(store, run_id, corrected)]
    return RunReport(
        summary | {"corrected": corrected, "warnings": warnings},
        problems=[StoredScore(**row) for row in problems.to_pylist()],
        skips=list(map(tuple, results.rows(skips))),
        finished=bool(stored),
    )


def _so_far(store: Store, run: dict[str, Any]) -> Run:
    """The totals of a run that is live, or was cut short."""
    of_run = {"id": run["run_id"]}
    items = store.query(
        f"SELECT outcome, count(*) FROM (SELECT {OVERALL_SQL} AS outcome FROM scores"
        " WHERE run_id = $id GROUP BY item_id, repeat) GROUP BY outcome",
        of_run,
    )
    stages = store.query(
        "SELECT stage, histogram(outcome), avg(score), quantile_cont(score, 0.1),"
        " quantile_cont(score, 0.9) FROM scores WHERE run_id = $id"
        " GROUP BY stage ORDER BY min(scored_at), stage",
        of_run,
    )
    return Run(
        run_id=run["run_id"],
        pack=run["pack"],
        pack_version=run["pack_version"],
        totals=Totals.of(Counter(dict(map(tuple, results.rows(items))))),
        stages={
            stage: replace(Totals.of(Counter(dict(outcomes))), mean=mean, p10=p10, p90=p90)
            for stage, outcomes, mean, p10, p90 in results.rows(stages)
        },
        gate=Verdict(None, ["The run is live." if run["live"] else "The run has not finished."]),
        manifest=json.loads(run["manifest"] or "null"),
    )
