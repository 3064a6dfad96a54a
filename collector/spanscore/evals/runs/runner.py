"""Carrying out a job. The command line and the Python API are both thin over this."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from spanscore.errors import SpanscoreError
from spanscore.evals import lake_merritt, rows
from spanscore.evals.cache_file import CacheFile
from spanscore.evals.cluster import connect
from spanscore.evals.gates.gate import RunGate
from spanscore.evals.item import Item
from spanscore.evals.ledger import StoreLedger, run_budget
from spanscore.evals.manifest import edited_in_place
from spanscore.evals.outcomes import Outcomes, read_manifest
from spanscore.evals.packs import Pack
from spanscore.evals.pipeline import Options
from spanscore.evals.provenance import Provenance
from spanscore.evals.result import Scored
from spanscore.evals.run import Run, Spending
from spanscore.evals.runs.batch import BatchRun
from spanscore.evals.runs.estimate import Estimate, estimate
from spanscore.evals.runs.gathering import Gathering, Watch, can_repeat
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.runs.scoring import scored_pieces
from spanscore.llm.budget import Budget
from spanscore.llm.client import Client
from spanscore.store.api import Store
from spanscore.store.rows import RunRow
from spanscore.trace.trace import Trace

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster


class Runner(ExitStack):
    """Reads the job's data when it is made. `objects` are scored as well as the job's files."""

    def __init__(
        self,
        job: Job,
        pack: Pack,
        store: Store,
        *,
        on_problem: Callable[[str], None],
        objects: Sequence[Trace | Item] | None = None,
        run_id: str | None = None,
        budget: Budget | None = None,
        watch: Watch | None = None,
    ) -> None:
        super().__init__()
        if pack.matrix:
            raise SpanscoreError(f"The pack {pack.name!r} has a matrix. Use: spanscore run PACK")
        self.resumable = objects is None and Path("-") not in job.data
        self.run_id = run_id or new_run_id()
        self.job, self._pack, self._store, self._budget = job, pack, store, budget
        self._warnings: list[str] = []
        self.inputs = [*job.outputs, *pack.source.files]  # every file that the run reads
        self.inputs += filter(None, [job.cache_file, pack.source.path])
        self._provenance = Provenance(pack)
        self.inputs += [Path(job.baseline)] if job.baseline else []
        self._gate = RunGate(job, pack, store, self._provenance.manifest())
        gathering = Gathering(
            job, pack, store, on_problem, objects, self.inputs, self._warnings, watch
        )
        self.data = replace(gathering.read(), scorer_timeout=job.scorer_timeout)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.data, self._ledger)

    def run(self, advance: Callable[[int], None] = lambda size: None, *, keep: bool = False) -> Run:
        """`advance` is told how much of `data.size` is done. With `keep`, the run has `scored`."""
        job, pack = self.job, self._pack
        options = Options(run_id=self.run_id, concurrency=job.concurrency)
        if pack.calls_models:
            client = Client(self._ledger, concurrency=job.concurrency, offline=job.offline)
            self.callback(client.close)
            if not job.offline:  # or it would go through all the data for an unused estimate
                client.prepare(self.estimate.models)
            options = replace(options, ask=client.ask, ledger=self._ledger)
        cluster = self._cluster()
        row = self._row()
        self._warnings += filter(None, [self._edited_in_place()])
        batch = BatchRun(pack, self._store, row, self._provenance, len(self.data.repeats))
        kept: list[Scored] = []
        if cluster:
            from spanscore.evals.cluster import run as on_cluster

            on_cluster.score(cluster, self.data, options, batch, advance)
        else:
            with closing(scored_pieces(self.data, options)) as pieces:
                for piece, scored in pieces:
                    shown = batch.record(piece, scored)
                    kept += shown if keep else ()
                    advance(piece.size)
        if pack.calls_models:
            self._ledger.flush()
            self._provenance.read_calls(self._store, self.run_id)
        measured = batch.measured()
        checks, baseline = self._gate.apply(measured, partial(self._rerun, options))
        run = batch.result(measured, checks)
        spending = self._ledger.spending if pack.calls_models else Spending()
        warnings = [*self._warnings, *self._gate.warnings, *self.data.warnings, *run.warnings]
        run = replace(run, baseline=baseline, spending=spending, warnings=warnings, scored=kept)
        batch.finish(run)
        # Only now is it known which model really answered for the judge.
        self._gate.insist_on_same_scoring(measured.manifest)
        return run

    def _cluster(self) -> "Cluster | None":
        """Before the run is stored, so that a cluster which is away leaves none behind."""
        if not self.job.cluster:
            return None
        if self.job.data or (self._pack.generation and not self._pack.has_target):
            self._warnings.append(
                "The cluster was not used: it scores stored traces as they stand, and no files."
            )
            return None
        cluster = self.enter_context(closing(connect(self.job.cluster, patient=False)))
        cluster.wait_for_workers()
        return cluster

    def _row(self) -> RunRow:
        job = self.job
        # Where the server keeps an upload is nothing for a report that is passed on.
        files = (path.name if job.from_browser else str(path) for path in job.data)
        source = ", ".join(files) or "stored traces"
        if not (self.resumable or job.data):
            source = "Python objects"
        manifest = self._provenance.manifest()
        row = rows.run_row(self.run_id, self._pack, manifest, live=False, source=source)
        if variant := job.overrides.variant:
            row = row._replace(campaign_id=job.campaign_id, variant=json.dumps(dict(variant)))
        return row._replace(request=job.to_json() if self.resumable else None)

    def _edited_in_place(self) -> str | None:
        if not (self.job.pack and self._pack.source.path):
            return None
        last = self._store.query(
            "SELECT run_id FROM runs WHERE pack = $name AND pack_version = $version"
            " ORDER BY started_at DESC LIMIT 1",
            {"name": self._pack.name, "version": self._pack.version},
        )[0].to_pylist()
        earlier = [self._gate.baseline_manifest, *(read_manifest(self._store, id_) for id_ in last)]
        now = self._provenance.manifest()
        return next(filter(None, (edited_in_place(old, now) for old in earlier)), None)

    def _rerun(self, options: Options, ids: Collection[str], tries: int) -> Outcomes | None:
        """In a run of their own, since picking them for having failed would bias this one."""
        items = [item for item in self.data.items if item.id in ids]
        if not (items and can_repeat(self.data)):
            self._warnings.append("Nothing was rerun: only a dataset's rows can be tried again.")
            return None
        first = self.data.repeats.stop
        data = replace(self.data, items=items, repeats=range(first, first + tries))
        row = self._row()._replace(
            run_id=f"rerun-{self.run_id}", rerun_of=self.run_id, request=None, campaign_id=None
        )
        batch = BatchRun(self._pack, self._store, row, Provenance(self._pack), tries)
        with closing(scored_pieces(data, replace(options, run_id=row.run_id))) as pieces:
            for piece, scored in pieces:
                batch.record(piece, scored)
        measured = batch.measured()
        batch.finish(batch.result(measured, []))
        return measured.outcomes

    @cached_property
    def _ledger(self) -> StoreLedger:
        job = self.job
        budget = self._budget or run_budget(
            self._store, self.run_id, job.caps, resumable=self.resumable
        )
        ledger = StoreLedger(
            self._store,
            lambda: budget,
            file=CacheFile(job.cache_file, read_only=job.offline) if job.cache_file else None,
            only_run=None if job.reuse_replies else self.run_id,
            private=lake_merritt.masker() is not None,
        )
        self.callback(ledger.close)
        return ledger
