"""Before any model is called: what it should cost, the cap, and who gets the rows."""

import re
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Form, Response

from spanscore.analysis.reports.figures import dollars
from spanscore.analysis.uploads import jobs
from spanscore.analysis.uploads.upload import Step, Upload
from spanscore.errors import SpanscoreError
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.runs.allowance import left_today
from spanscore.evals.runs.recipients import models_of
from spanscore.llm.calls import MOCK
from spanscore.web.evaluate.desk import Desk
from spanscore.web.evaluate.setting_up import setup_page
from spanscore.web.settings.providers import Destination, destination

Text = Annotated[str, Form()]

# Not 1,000 or 1.000,00, which mean different sums to different people.
_AMOUNT = re.compile(r"\$?\s*([0-9]{0,9}\.?[0-9]{1,9}|[0-9]{1,9},[0-9]{1,2})\s*\$?")
_CHANGED = "The set-up changed after that estimate was made, so here is a new one."
_ESTIMATE_SECONDS = 600


def add_routes(pages: APIRouter, desk: Desk) -> None:
    uploads, most = desk.uploads, desk.caps.usd

    def ask(upload: Upload, step: Step, cap: str | None = None, error: str = "") -> Response:
        try:
            plan = desk.plan(upload, step)
            with TemporaryDirectory(prefix="spanscore-") as folder:
                job = plan.written_into(Path(folder), upload)
                found = desk.bench.background.call(jobs.forecast, job, timeout=_ESTIMATE_SECONDS)
        except SpanscoreError as refusal:
            return setup_page(desk, upload, refusal)
        return desk.page(
            "start.html",
            upload,
            400 if error else 200,
            step=step,
            pack=plan.pack,
            estimate=found.estimate,
            problems=[uploads.plainly(upload, problem) for problem in found.problems],
            unread=len(plan.taken.problems) if plan.taken else 0,
            unanswered=0 if plan.pack.generation else sum(not one.output for one in plan.items),
            destinations=_destinations(plan),
            mock=MOCK,
            caps=desk.caps,
            left=left_today(uploads.store, desk.caps),
            cap=f"{min(most, DEFAULT_CAPS.usd):f}".rstrip("0").rstrip(".") if cap is None else cap,
            seen=_digest(plan),
            error=error,
            dollars=dollars,
        )

    @pages.get("/{upload_id}/start")
    def estimate(upload_id: str, step: Step = "grade") -> Response:
        return ask(uploads.get(upload_id), step)

    @pages.post("/{upload_id}/start")
    def start(upload_id: str, step: Step = "grade", cap: Text = "", seen: Text = "") -> Response:
        upload, amount = uploads.get(upload_id), _AMOUNT.fullmatch(cap.strip())
        if not amount or (usd := float(amount[1].replace(",", "."))) > most:
            error = f"The limit is a sum in dollars, such as 0.50, up to {dollars(most)}."
            return ask(upload, step, cap, error)
        try:
            if seen != _digest(plan := desk.plan(upload, step)):
                return ask(upload, step, cap, _CHANGED)
            return desk.start(upload, step, plan, desk.caps._replace(usd=usd))
        except SpanscoreError as refusal:
            return setup_page(desk, upload, refusal)


def _destinations(plan: jobs.Plan) -> list[tuple[str, Destination]]:
    return sorted({(model.name, destination(model)) for model in models_of(plan.pack)}, key=str)


def _digest(plan: jobs.Plan) -> str:
    """Of what was agreed to: these rows, this pack, and those who get them."""
    agreed = (plan.pack.fingerprint, _destinations(plan), [item.id for item in plan.items])
    return sha256(repr(agreed).encode()).hexdigest()[:16]
