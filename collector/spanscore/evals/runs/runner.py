"""Carrying out a job. The command line and the Python API are both thin over this."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from spanscore.errors import DataError, SpanscoreError
from spanscore.evals import lake_merritt, reextraction, rows
from spanscore.evals.cache_file import CacheFile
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
from spanscore.evals.runs import reading
from spanscore.evals.runs.batch import BatchRun
from spanscore.evals.runs.data import Data
from spanscore.evals.runs.estimate import Estimate, estimate
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.runs.scoring import scored_pieces
from spanscore.evals.sources import Filter, traces_in
from spanscore.evals.wording import counted, left_unsettled
from spanscore.llm.client import Client
from spanscore.otlp.files import read_trace_files
from spanscore.otlp.finding import expand
from spanscore.store.api import Store
from spanscore.store.rows import RunRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

_IDS_SHOWN = 5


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
    ) -> None:
        super().__init__()
        if pack.matrix:
            raise SpanscoreError(f"The pack {pack.name!r} has a matrix. Use: spanscore run PACK")
        self.resumable = objects is None and Path("-") not in job.data
        self.run_id = run_id or new_run_id()
        self.job, self._pack, self._store, self._on_problem = job, pack, store, on_problem
        self._objects = objects
        self._warnings: list[str] = []
        self.inputs = [*job.outputs, *pack.source.files]  # every file that the run reads
        self.inputs += filter(None, [job.cache_file, pack.source.path])
        self._provenance = Provenance(pack)
        self.inputs += [Path(job.baseline)] if job.baseline else []
        self._gate = RunGate(job, pack, store, self._provenance.manifest())
        self.data = self._read()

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
            client.prepare(self.estimate.models)
            options = replace(options, ask=client.ask, ledger=self._ledger)
        row = self._row()
        self._warnings += filter(None, [self._edited_in_place()])
        batch = BatchRun(pack, self._store, row, self._provenance, len(self.data.repeats))
        kept: list[Scored] = []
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
        warnings = [*self._warnings, *self.data.warnings, *run.warnings]
        run = replace(run, baseline=baseline, spending=spending, warnings=warnings, scored=kept)
        batch.finish(run)
        # Only now is it known which model really answered for the judge.
        self._gate.insist_on_same_scoring(measured.manifest)
        return run

    def _row(self) -> RunRow:
        job = self.job
        source = ", ".join(map(str, job.data)) or "stored traces"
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
        if not (items and _can_repeat(self.data)):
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
        budget = run_budget(self._store, self.run_id, job.caps, resumable=self.resumable)
        ledger = StoreLedger(
            self._store,
            lambda: budget,
            file=CacheFile(job.cache_file, read_only=job.offline) if job.cache_file else None,
            only_run=None if job.reuse_replies else self.run_id,
            private=lake_merritt.masker() is not None,
        )
        self.callback(ledger.close)
        return ledger

    def _read(self) -> Data:
        job, objects = self.job, self._objects or ()
        data = Data(
            self._pack, self._store, Filter(job.where, job.since), adopts=not lake_merritt.masker()
        )
        trace_paths, item_paths = reading.sort_out(self._pack, job.data)
        self.inputs += item_paths
        traces = {one.trace_id: one.records for one in objects if isinstance(one, Trace)}
        if trace_paths or traces:
            data.wanted.among([])  # a mistake in the condition shows before a large file is read
            data.read_traces = self._trace_reader(trace_paths, list(traces.values()))
        elif not job.data and self._objects is None:
            data.stored_ids = self._stored_ids(data.wanted)
        elif any(data.wanted):
            raise SpanscoreError(
                "--where and --since pick traces. For rows, use run_if in the pack."
            )
        items = reading.read_items(self._pack, item_paths, self._on_problem)
        items = reading.identified(items + [one for one in objects if isinstance(one, Item)])
        if job.outputs:
            if not items:
                raise SpanscoreError("--outputs joins answers to a dataset, and none was given.")
            key = self._pack.output_key
            items, unused = reading.with_outputs(items, key, job.outputs, self._on_problem)
            if unused:
                self._warnings.append(f"No item has the id of {counted(unused, 'output')}.")
        self._check_expected_outputs(items)
        data.items = items
        data.repeats = range(job.repeats or self._pack.repeats)
        if len(data.repeats) > 1 and not _can_repeat(data):
            if job.repeats:
                raise SpanscoreError("--repeats is for a dataset's rows. A trace happened once.")
            data.repeats = range(1)
        return data

    def _trace_reader(self, paths: list[Path], more: list[Batch]) -> Callable[[], Iterable[Batch]]:
        problems: list[str] = []

        def report(problem: str) -> None:
            problems.append(problem)
            self._on_problem(problem)

        found = expand(paths, on_problem=report)
        self._warnings += filter(None, [found.note()])
        self.inputs += (file for file in found.files if isinstance(file, Path))

        def read() -> Iterator[Batch]:
            traces = traces_in(chain(read_trace_files(found.files, on_problem=report), more))
            if (first := next(traces, None)) is None:
                why = "as said above" if problems else "but only log records"
                raise DataError(f"There are no spans to score, {why}.")
            return chain([first], traces)

        # The first reading comes now, so that files with nothing in them make no run.
        readings = [read()]
        return lambda: readings.pop() if readings else read()

    def _stored_ids(self, wanted: Filter) -> list[str]:
        if self._pack.ingester:
            raise SpanscoreError(f"The pack {self._pack.name!r} reads a data file. Name one.")
        trace_ids = wanted.stored(self._store)
        self._warnings += filter(None, [reextraction.advice(self._store)])
        if unsettled := self._store.unsettled():
            self._warnings.append(left_unsettled(unsettled))
        return trace_ids

    def _check_expected_outputs(self, items: list[Item]) -> None:
        spec = self._pack.generation
        if not (spec and spec.require_expected_output and spec.mode == "generate_outputs"):
            return
        if lacking := [item.id for item in items if item.expected_output is None]:
            raise DataError(
                f"{counted(len(lacking), 'item')} lack an expected output to score a generated one "
                f"against: {', '.join(lacking[:_IDS_SHOWN])}. Add the column expected_output."
            )


def _can_repeat(data: Data) -> bool:
    return not (data.stored_ids or data.read_traces or any(item.trace for item in data.items))
