"""A campaign as the store keeps it: its job, and how far each cell has come."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from spanscore.errors import SpanscoreError
from spanscore.evals.runs.job import Job, stored_job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.wording import ambiguous
from spanscore.store.api import Changes, Store
from spanscore.store.rows import CampaignRow

# `incomplete` has scores that erred, `capped` has some that a cap stopped, and `error` has no run.
State = Literal["pending", "done", "incomplete", "capped", "error"]

_PREFIX = "campaign"


@dataclass
class Cell:
    variant: dict[str, str]
    fingerprint: str
    state: State = "pending"
    run_id: str | None = None
    problem: str | None = None  # why it could not run


@dataclass
class Campaign:
    pack: str
    job: Job
    cells: list[Cell]
    campaign_id: str = field(default_factory=lambda: f"{_PREFIX}-{new_run_id()}")
    started_ns: int = field(default_factory=time.time_ns)

    def save(self, store: Store) -> None:
        finished = None if any(cell.state == "pending" for cell in self.cells) else time.time_ns()
        request, cells = self.job.to_json(), json.dumps(list(map(asdict, self.cells)))
        row = CampaignRow(self.campaign_id, self.pack, self.started_ns, finished, request, cells)
        store.save(Changes(campaigns=[row]))


def stored_campaign(store: Store, prefix: str) -> Campaign | None:
    """The one whose id starts so, or has this last part."""
    name = prefix.strip().lower()
    found = store.query(
        "SELECT campaign_id, pack, epoch_us(started_at), request::TEXT, cells::TEXT FROM campaigns"
        " WHERE starts_with(campaign_id, $start) OR ends_with(campaign_id, '-' || $name)"
        " ORDER BY campaign_id DESC LIMIT 3",
        # A shorter start, such as `ca`, may be a trace's.
        {"name": name, "start": name if name.startswith(_PREFIX) else f"{_PREFIX}:"},
    ).to_pylist()
    if len(found) > 1:
        raise SpanscoreError(ambiguous(prefix, [row["campaign_id"] for row in found]))
    if not found:
        return None
    campaign_id, pack, started_us, request, cells = found[0].values()
    job = TypeAdapter(Job).validate_json(request)
    cells = TypeAdapter(list[Cell]).validate_json(cells)
    return Campaign(pack, job, cells, campaign_id, started_us * 1000)


def campaign_to_resume(store: Store, name: str) -> Campaign | None:
    """Also by one of its runs, which must not go on by itself and outside the campaign's caps."""
    if campaign := stored_campaign(store, name):
        return campaign
    campaign_id = stored_job(store, name)[1].campaign_id
    return stored_campaign(store, campaign_id) if campaign_id else None
