"""From an upload to a job. A run gets its own copy of the rows, so later edits do not reach it."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from spanscore.analysis.uploads import bbq, packs
from spanscore.analysis.uploads.cells import CORRECTED, Cell, Cells, Taken
from spanscore.analysis.uploads.reading import Reading, read
from spanscore.analysis.uploads.upload import WRITABLE, Step, Upload, Uploads
from spanscore.errors import DataError
from spanscore.evals.datasets import write_items
from spanscore.evals.datasets.columns import METADATA_PREFIX, PARTS
from spanscore.evals.item import Item
from spanscore.evals.packs import Overrides, Pack
from spanscore.evals.runs.background import Background
from spanscore.evals.runs.estimate import Estimate
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.runs.runner import Runner
from spanscore.llm.budget import Caps
from spanscore.store.api import Store

_NO_ANSWERS = "There are no answers to grade. Choose their column, or have a model write them."
_NO_EXPECTED = "There are no expected answers to compare with. Choose their column."


@dataclass(frozen=True)
class Plan:
    job: Job
    pack: Pack
    items: list[Item] = field(default_factory=list)  # none where the job reads the files itself
    taken: Taken | None = None
    is_answered: bool = False  # so a pack that would ask a model scores these answers instead

    def written_into(self, folder: Path, upload: Upload) -> Job:
        if not self.taken:
            return self.job
        folder.mkdir(exist_ok=True)
        self.taken.save(folder)
        write_items(rows := folder / f"{Path(upload.files[0]).stem}.jsonl", self.items)
        return replace(self.job, data=(rows,), outputs=(rows,) if self.is_answered else ())


def plan(
    uploads: Uploads, upload: Upload, step: Step, overrides: Overrides, saved: Mapping[str, str]
) -> Plan:
    """Raises whatever stands in the way, in words for the person who uploaded it."""
    if step == "grade":
        made = _grading(uploads, upload, packs.grading_job(upload, overrides, saved))
    else:
        job, reading = packs.writing_job(upload, step, overrides), _readable(uploads, upload)
        cells = Cells(uploads, upload)
        rows = [row for row in reading.rows if cells.of(row, step).is_open]
        if not rows:
            raise DataError("Every row has one already, from your file or typed by you.")
        made = Plan(job, packs.load(job), *_take(replace(reading, rows=rows), cells))
    packs.check_models(made.pack)
    return made


def start(
    uploads: Uploads, upload: Upload, step: Step, made: Plan, caps: Caps, background: Background
) -> str:
    run_id = new_run_id()
    with uploads.lock:  # so that a deletion finds either all of the run or none
        upload = uploads.get(upload.id)
        folder = uploads.run_folder(upload, run_id)
        try:
            background.start(replace(made.written_into(folder, upload), caps=caps), run_id)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        uploads.shelf.put(upload.id, replace(upload, runs={**upload.runs, run_id: step}))
        if step != "grade":
            Cells(uploads, upload).reopen(step)
    return run_id


class Forecast(NamedTuple):
    estimate: Estimate
    problems: list[str]


def forecast(store: Store, job: Job) -> Forecast:
    """For a process of its own. It calls no model, and leaves nothing in the store."""
    problems: list[str] = []
    with Runner(job, job.load_pack(), store, on_problem=problems.append) as runner:
        runner.data.adopts = False
        return Forecast(runner.estimate, list(dict.fromkeys(problems)))


def _grading(uploads: Uploads, upload: Upload, job: Job) -> Plan:
    choices, paths = upload.choices, uploads.paths(upload)
    pack = packs.load(job, choices.pack_file if choices.how == "file" else "")
    model = packs.named(choices.model, job.overrides)
    if pack.generation and model:
        job = replace(job, overrides=replace(job.overrides, model=model))
    if upload.kind == "bbq":
        if not pack.ingester:
            raise DataError("These are BBQ's files. Grade them with the pack bbq.")
        answers = () if model else bbq.answers_among(paths)
        job = replace(job, data=(uploads.folder(upload),), outputs=answers)
    elif pack.ingester or not upload.has_rows:
        job = replace(job, data=tuple(paths))
    else:
        return _grading_rows(uploads, upload, job, pack)
    return Plan(job, packs.load(job))


def _grading_rows(uploads: Uploads, upload: Upload, job: Job, pack: Pack) -> Plan:
    items, taken = _take(_readable(uploads, upload, pack), Cells(uploads, upload))
    if pack.generation and pack.generation.mode == "find_claims":
        taken = replace(taken, grid=None)  # One row then has many verdicts.
    has_answers = any(item.output for item in items)
    if not (has_answers or pack.generation or pack.target):
        raise DataError(_NO_ANSWERS)
    if upload.choices.how == "exact" and not any(item.expected_output for item in items):
        raise DataError(_NO_EXPECTED)
    # The pack's own names for the columns are not those of the copy.
    fields = [(part, part) for part in PARTS if getattr(pack.fields, part)]
    fields += [(key, f"{METADATA_PREFIX}{key}") for key in pack.fields.metadata]
    job = replace(job, overrides=replace(job.overrides, fields=tuple(fields)))
    asks = pack.generation and pack.generation.mode == "generate_outputs"
    is_answered = bool(asks and has_answers)
    pack = packs.load(replace(job, outputs=tuple(uploads.paths(upload)) if is_answered else ()))
    return Plan(job, pack, items, taken, is_answered)


def _readable(uploads: Uploads, upload: Upload, pack: Pack | None = None) -> Reading:
    if not upload.has_rows:
        raise DataError("A model writes answers only for the rows of a spreadsheet.")
    reading = read(uploads, upload, pack.fields if pack else None)
    if reading.error:
        raise DataError(reading.error)
    return reading


def _take(reading: Reading, cells: Cells) -> tuple[list[Item], Taken]:
    def author(cell: Cell) -> str | None:
        return {"person": CORRECTED, "model": cell.model}.get(cell.source)

    rows = reading.rows
    written = {
        part: {row.item.id: by for row in rows if (by := author(cells.of(row, part)))}
        for part in WRITABLE
    }
    places = {row.item.id: (row.key, row.line) for row in rows}
    sheet = reading.grid.sheet if reading.grid and len(reading.sheets) > 1 else ""
    column = reading.parts.get("output", "")[:80]
    answers_in = column and f"“{column}”" + (sheet and f" on the sheet “{sheet}”")
    taken = Taken(places, reading.grid, reading.columns, reading.problems, written, answers_in)
    return list(map(cells.item, rows)), taken
