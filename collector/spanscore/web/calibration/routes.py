"""The page that ranks a run's judges by how well they agree with its labels."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from spanscore.analysis.calibration import Settings, calibrate, calibration_report, from_store
from spanscore.analysis.calibration.meaning import similarity_by, texts_to_embed
from spanscore.analysis.calibration.settings import saved_settings
from spanscore.errors import SpanscoreError
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.runs.downloads import REPORT_FILES, ReportFile, report_file
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(prefix="/calibration"), bench.store

    @pages.get("")
    def page(run: str = "", task: str = "", download: ReportFile | None = None) -> Response:
        labelled = from_store.labelled_runs(store)
        if not any(run in ("", one.run_id) for one in labelled):
            return bench.page("review/no_labels.html", run=run)
        known = any(run in ("", one.run_id) and task == one.task for one in labelled)
        shown = from_store.chosen(labelled, run or None, task if known else None)
        settings = saved_settings(store, shown.pack).get(shown.task) or Settings()
        ratings = from_store.stored_ratings(store, [shown.run_id], shown.task, settings)
        if task and not known:
            ratings.notes.append(f"The task {task[:100]!r} has no label yet.")
        meaning = None
        if (model := settings.embedding_model) and (texts := texts_to_embed(ratings)):
            try:  # looking at a page never costs money
                meaning = similarity_by(model, texts, store, shown.run_id, cached_only=True)
            except SpanscoreError:
                ratings.notes.append("Some texts have no embedding yet. Press Save to get them.")
        report = calibration_report(calibrate(ratings, settings, meaning))
        if download:
            return report_file(report, f"{shown.task}-calibration", download)
        return bench.page(
            "review/calibration.html",
            report=report,
            shown=shown,
            labelled=labelled,
            settings=settings,
            is_text=ratings.type == "text",
            files=REPORT_FILES,
        )

    @pages.post("")
    def save(run: str, task: str, settings: Annotated[Settings, Form()]) -> Response:
        shown = from_store.chosen(from_store.labelled_runs(store), run, task)
        if model := (settings.embedding_model or "").strip():
            bench.settings.check_model(model)
            ratings = from_store.stored_ratings(store, [run], task, settings)
            similarity_by(model, texts_to_embed(ratings), store, run)
        settings = settings.model_copy(update={"embedding_model": model or None})
        saved_settings(store, shown.pack).put(task, settings)
        return redirect(url("/calibration", run=run, task=task))

    return pages
