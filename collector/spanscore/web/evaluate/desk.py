"""What the pages of an upload share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastapi import Request, Response
from starlette.datastructures import FormData

from spanscore.analysis.uploads import jobs
from spanscore.analysis.uploads.upload import Choices, Step, Upload, Uploads
from spanscore.evals.runs.background import Progress
from spanscore.evals.runs.recipients import is_free
from spanscore.llm.budget import Caps
from spanscore.web.access.visitor import is_admin
from spanscore.web.links import url
from spanscore.web.packs.library import pack_texts
from spanscore.web.progress import progress_of
from spanscore.web.responses import redirect
from spanscore.web.workbench import Workbench

MAX_FORM_BYTES = 32 << 20

_LOST = "The server stopped before this began. Go back to the set-up, and start it again."


async def typed_form(request: Request) -> FormData:
    return await request.form(max_files=1, max_fields=10_000, max_part_size=MAX_FORM_BYTES)


def with_author(old: Choices, new: Choices) -> Choices:
    """Or else an admin who pressed Grade would run what a member may not."""
    return new if is_admin() or new.written == old.written else replace(new, by_member=True)


class Desk:
    def __init__(self, bench: Workbench) -> None:
        self.bench, self.uploads = bench, Uploads(bench.store, bench.options.db)
        self.caps = bench.options.limits.daily_caps

    def page(self, template: str, upload: Upload, status: int = 200, /, **context: Any) -> Response:
        return self.bench.page(f"evaluate/{template}", status, upload=upload, **context)

    def plan(self, upload: Upload, step: Step) -> jobs.Plan:
        bench = self.bench
        overrides = bench.members_overrides if upload.choices.by_member else bench.overrides
        return jobs.plan(self.uploads, upload, step, overrides, pack_texts(bench))

    def choose(self, upload_id: str, change: Callable[[Choices], Choices]) -> Upload:
        return self.uploads.choose(upload_id, lambda old: with_author(old, change(old)))

    def go_on(self, upload: Upload, step: Step) -> Response:
        """What sends nothing anywhere starts at once. All else shows its cost first."""
        if is_free((plan := self.plan(upload, step)).pack):
            return self.start(upload, step, plan, self.caps)
        return redirect(url("/evaluate", upload.id, "start", step=step))

    def start(self, upload: Upload, step: Step, plan: jobs.Plan, caps: Caps) -> Response:
        run_id = jobs.start(self.uploads, upload, step, plan, caps, self.bench.background)
        place = ("runs", run_id) if step == "grade" else ("rows",)
        return redirect(url("/evaluate", upload.id, *place))

    def progress(self, upload: Upload, run_id: str) -> Progress:
        found = progress_of(self.bench, run_id) or Progress("failed", error=_LOST)
        problems = [self.uploads.plainly(upload, problem) for problem in found.problems]
        error = found.error and self.uploads.plainly(upload, found.error)
        return replace(found, problems=problems, error=error)

    def can_resume(self, run_id: str) -> bool:
        return progress_of(self.bench, run_id) is not None
