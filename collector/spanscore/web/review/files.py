"""Labels as a download, and from an upload."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response, UploadFile

from spanscore.analysis.file_names import place_for
from spanscore.analysis.labels.exporting import export_labels
from spanscore.analysis.labels.importing import Origin, import_labels
from spanscore.errors import DataError
from spanscore.evals.runs.naming import resolve_run
from spanscore.web.access.visitor import is_admin
from spanscore.web.responses import download
from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(prefix="/review"), bench.store

    @pages.get("/labels.csv")
    def labels(queue: str | None = None) -> Response:
        return download(f"{queue or 'all'}-labels.csv", partial(export_labels, store, queue=queue))

    @pages.post("/import")
    def import_(
        file: UploadFile,
        run: Annotated[str, Form()],
        task: Annotated[str, Form()] = "",
        source: Annotated[Literal["human", "model", "script"], Form()] = "human",
        random: Annotated[bool, Form()] = False,
    ) -> Response:
        """Not a redirect: the page says what was left out, and importing again changes nothing."""
        run_id, problems = resolve_run(store, run), list[str]()
        with TemporaryDirectory(prefix="spanscore-") as folder:
            path = place_for(Path(folder), file.filename or "labels.csv")
            with path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
            try:
                origin = Origin(
                    task.strip() or None, source=source, random=random, may_add_sql=is_admin()
                )
                stored, notes = import_labels(store, path, run_id, origin, problems.append)
            except DataError as error:
                stored, notes, problems = 0, [], [str(error)]
        told = [line.replace(f"{folder}/", "") for line in (*notes, *problems)]
        return bench.page("review/imported.html", stored=stored, problems=told, run=run_id)

    return pages
