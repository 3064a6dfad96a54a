"""An upload's own workbook or CSV file, with a run's verdicts and reasons added."""

from collections import defaultdict
from pathlib import Path

from spanscore.analysis.uploads.cells import Taken
from spanscore.analysis.uploads.upload import Part, Upload, Uploads
from spanscore.evals.datasets.annotating import annotate, unused_names
from spanscore.evals.result import OUTCOMES
from spanscore.evals.totals import OVERALL_SQL, WORST_FIRST_SQL
from spanscore.store.api import Store
from spanscore.store.results import rows

NAMES: dict[Part, str] = {"output": "Answer", "expected_output": "Expected answer"}

_NOT_GRADED = "not graded"
_DECIDING = f"({WORST_FIRST_SQL}, scored_at)"

_Cells = list[str | float | None]


def suffix(upload: Upload, taken: Taken) -> str:
    """Macros stay in a workbook that has them, and Excel then insists on its own suffix."""
    own = Path(upload.files[0].lower().removesuffix(".gz")).suffix
    if taken.grid and taken.grid.sheet:
        return own if own == ".xlsm" else ".xlsx"
    return own if own == ".tsv" else ".csv"


def write_verdicts(uploads: Uploads, upload: Upload, run_id: str, taken: Taken, path: Path) -> None:
    assert taken.grid
    stages, scores = _scores(uploads.store, run_id)
    written = {part: authors for part, authors in taken.written.items() if authors}
    query = "SELECT item_id, output, expected_output FROM items WHERE run_id = $id AND repeat = 0"
    texts = {row["item_id"]: row for row in uploads.store.query(query, {"id": run_id}).to_pylist()}
    names = [f"{NAMES[part]} {what}" for part in written for what in ("used", "written by")]
    names += ["Verdict", "Reason"]
    if len(stages) == 1:
        names.append("Score")
    else:
        names += [f"{stage}: {what}" for stage in stages for what in ("verdict", "score", "reason")]

    def cells(item_id: str) -> _Cells:
        own, used = scores[item_id], texts.get(item_id, {})
        row: _Cells = [v for p in written for v in (used.get(p), written[p].get(item_id, "file"))]
        if not own:
            return [*row, _NOT_GRADED, "The run has not reached this row."]
        if len(stages) == 1:
            outcome, score, reason = own[stages[0]]
            return [*row, outcome, reason, score]
        worst = min((one[0] for one in own.values()), key=OUTCOMES.index)
        why = (f"{name}: {one[2]}" for name, one in own.items() if one[0] == worst and one[2])
        each = (cell for stage in stages for cell in own.get(stage, [None] * 3))
        return [*row, worst, "\n".join(why), *each]

    added: dict[int, _Cells] = {line: cells(id_) for id_, (_, line) in taken.rows.items() if line}
    for line, problem in taken.problems:
        if line:
            reason = uploads.plainly(upload, problem)
            added[line] = [*[None] * (2 * len(written)), _NOT_GRADED, reason]
    added[taken.grid.header] = [*unused_names(names, taken.columns)]
    padded = {line: row + [None] * (len(names) - len(row)) for line, row in added.items()}
    annotate(uploads.paths(upload)[0], taken.grid, padded, path)


def _scores(store: Store, run_id: str) -> tuple[list[str], dict[str, dict[str, _Cells]]]:
    """The stages in order, and the verdict, score and reason of each, by item."""
    query = (
        f"SELECT item_id, stage, {OVERALL_SQL}, avg(score), first(reason ORDER BY {_DECIDING})"
        " FROM scores WHERE run_id = $id GROUP BY item_id, stage ORDER BY min(scored_at)"
    )
    stages: dict[str, None] = {}
    scores: dict[str, dict[str, _Cells]] = defaultdict(dict)
    for item_id, stage, *cells in rows(store.query(query, {"id": run_id}, timeout=600)):
        stages[stage], scores[item_id][stage] = None, cells
    return list(stages), scores
