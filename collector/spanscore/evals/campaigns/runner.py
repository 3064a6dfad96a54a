"""Carrying out a campaign, one cell after another. It prints nothing."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spanscore.errors import SpanscoreError, StoreError
from spanscore.evals.campaigns.plan import Planned, new_warnings, plan, target_axes
from spanscore.evals.campaigns.state import Campaign, Cell, State
from spanscore.evals.ledger import run_budget
from spanscore.evals.packs import Pack
from spanscore.evals.runs.estimate import Estimate
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.runs.runner import Runner
from spanscore.evals.wording import describe
from spanscore.llm.budget import Caps
from spanscore.store.api import Store


class Due(NamedTuple):
    """A cell that is still to run."""

    cell: Cell
    planned: Planned
    size: int | None
    estimate: Estimate


class CampaignRunner:
    """Making one reads every cell's pack and data, so that no mistake waits until money is spent.

    With `resumed`, the cells that are done stay as they are.
    """

    def __init__(
        self,
        job: Job,
        pack: Pack,
        store: Store,
        *,
        on_problem: Callable[[str], None],
        resumed: Campaign | None = None,
    ) -> None:
        self._store, self._on_problem = store, on_problem
        planned = plan(job, pack)
        self.campaign = Campaign(pack.name, job, [Cell(p.variant, p.fingerprint) for p in planned])
        if resumed:
            _insist_on_the_same(resumed, self.campaign)
            self.campaign = replace(resumed, job=job)
        self.warnings = new_warnings(pack, planned)
        self.inputs: set[Path] = set()  # every file that it reads
        pairs = zip(self.campaign.cells, planned, strict=True)
        self.due = [self._look_at(cell, one) for cell, one in pairs if cell.state != "done"]
        self._spent = {cell.run_id: self._spent_by(cell) for cell in self.campaign.cells}

    @property
    def size(self) -> int | None:
        sizes = [due.size for due in self.due]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def estimate(self) -> Estimate:
        """A call that several cells will share through the cache is counted for each."""
        figures = [name for name, zero in vars(Estimate()).items() if zero == 0]
        total = Estimate(first=next(filter(None, (due.estimate.first for due in self.due)), None))
        for name in figures:
            setattr(total, name, sum(getattr(due.estimate, name) for due in self.due))
        return total

    def run(
        self,
        advance: Callable[[int], None] = lambda size: None,
        on_cell: Callable[[Cell], None] = lambda cell: None,
    ) -> None:
        """`advance` is told how much of `size` is done, and `on_cell` of each cell as it ends."""
        for due in self.due:
            cell = due.cell
            cell.state, cell.problem, cell.run_id = "pending", None, cell.run_id or new_run_id()
            self.campaign.save(self._store)
            try:
                cell.state = self._run(due, advance)
            except StoreError:
                raise
            except Exception as error:
                known = isinstance(error, SpanscoreError)
                cell.state, cell.problem = "error", str(error) if known else describe(error)
            self._spent[cell.run_id] = self._spent_by(cell)
            self.campaign.save(self._store)
            on_cell(cell)

    def _look_at(self, cell: Cell, planned: Planned) -> Due:
        with self._runner(cell, planned.job, planned.pack) as runner:
            self.inputs.update(runner.inputs)
            if not runner.data.target_calls and (unused := target_axes(cell.variant)):
                source = ", ".join(map(str, planned.job.data)) or "the stored traces"
                raise SpanscoreError(
                    f"There is no row for the target to answer in {source}, so {unused[0]} would "
                    "have no effect. Name a dataset; `spanscore dataset` makes one from traces."
                )
            size = runner.data.size
            estimate = runner.estimate if planned.pack.calls_models else Estimate(items=size or 0)
        return Due(cell, planned, size, estimate)

    def _run(self, due: Due, advance: Callable[[int], None]) -> State:
        cell, (job, pack) = due.cell, due.planned
        job = replace(job, campaign_id=self.campaign.campaign_id, caps=self._left_for(cell))
        with self._runner(cell, job, pack) as runner:
            runner.estimate = due.estimate  # which took a whole pass over the data
            run = runner.run(advance)
        self.warnings += [warning for warning in run.warnings if warning not in self.warnings]
        query = "FROM scores WHERE run_id = $run AND skipped_for = 'cap' LIMIT 1"
        if self._store.query(query, {"run": run.run_id}).num_rows:
            return "capped"
        return "incomplete" if any(stage.errors for stage in run.stages.values()) else "done"

    def _runner(self, cell: Cell, job: Job, pack: Pack) -> Runner:
        return Runner(job, pack, self._store, on_problem=self._on_problem, run_id=cell.run_id)

    def _left_for(self, cell: Cell) -> Caps:
        """A run counts its own earlier spending itself."""
        caps = self.campaign.job.caps
        others = [spent for run_id, spent in self._spent.items() if run_id != cell.run_id]
        return Caps(
            max(0.0, caps.usd - sum(spent.usd for spent in others)),
            max(0, caps.unpriced_calls - sum(spent.unpriced_calls for spent in others)),
        )

    def _spent_by(self, cell: Cell) -> Caps:
        if not cell.run_id:
            return Caps(0.0, 0)
        budget = run_budget(self._store, cell.run_id, self.campaign.job.caps, resumable=True)
        return Caps(budget.spent_usd, budget.unpriced_calls)


def _insist_on_the_same(old: Campaign, new: Campaign) -> None:
    before, now = ([(cell.variant, cell.fingerprint) for cell in one.cells] for one in (old, new))
    if before != now or old.job.gate != new.job.gate:
        raise SpanscoreError(
            f"The pack, its target, models or gate have changed since {old.campaign_id}. Start a "
            "new campaign: it takes the replies that still fit from the cache."
        )
