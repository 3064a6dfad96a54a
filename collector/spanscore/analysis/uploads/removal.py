"""Deleting an upload, with all that came from it."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from spanscore.analysis.uploads import reading
from spanscore.analysis.uploads.upload import Uploads
from spanscore.errors import SpanscoreError
from spanscore.evals.runs.allowance import carried_over
from spanscore.evals.runs.background import Background
from spanscore.otlp.files import read_trace_files
from spanscore.store.api import Changes, among, as_list


def remove(uploads: Uploads, upload_id: str, background: Background) -> None:
    upload = uploads.get(upload_id)
    # A run stores the traces that its pack passes over too, so its items do not name them all.
    trace_ids = _traces_in(uploads.paths(upload)) if upload.kind == "traces" else set()
    with uploads.lock:
        upload = uploads.get(upload_id)
        for run_id in upload.runs:
            background.forget(run_id)
        query = f"SELECT DISTINCT trace_id FROM items WHERE run_id IN {among('runs')}"
        of_items = uploads.store.query(query, {"runs": as_list(upload.runs)})[0].to_pylist()
        corrections = uploads.corrections(upload)
        saved = [corrections.row(key, None) for key in corrections.all()]
        saved += carried_over(uploads.store, upload.runs)
        released = [*trace_ids, *filter(None, of_items)]
        changes = Changes(saved=saved, deleted_runs=list(upload.runs), released_traces=released)
        uploads.store.save(changes)
        reading.forget()
        try:
            with suppress(FileNotFoundError):
                shutil.rmtree(uploads.root / upload.id)
        except OSError as error:
            raise SpanscoreError(f"Its files cannot be deleted: {error.strerror}.") from None
        uploads.shelf.delete(upload.id)  # Last, so that a deletion that is cut short can be redone.


def _traces_in(paths: Sequence[Path]) -> set[str]:
    batches = read_trace_files(paths, on_problem=lambda problem: None)
    return {span.trace_id for batch in batches for span in batch.spans}
