"""Gathering what a job is to score, from files, Python objects or the store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from spanscore.errors import DataError, SpanscoreError
from spanscore.evals import lake_merritt, reextraction
from spanscore.evals.item import Item
from spanscore.evals.packs import Pack
from spanscore.evals.privacy import screened_item
from spanscore.evals.runs import reading
from spanscore.evals.runs.data import Data
from spanscore.evals.runs.job import Job
from spanscore.evals.sources import Filter, traces_in
from spanscore.evals.wording import counted, left_unsettled
from spanscore.otlp.files import read_trace_files
from spanscore.otlp.finding import expand
from spanscore.store.api import Store
from spanscore.store.privacy import in_force
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

_IDS_SHOWN = 5

# Is given the bytes that there are to read, if known, and gives a function to advance by.
Watch = Callable[[int | None], AbstractContextManager[Callable[[int], None]]]


@dataclass
class Gathering:
    """It adds to `inputs` the files that it reads, and to `warnings` what to tell the user."""

    _job: Job
    _pack: Pack
    _store: Store
    _on_problem: Callable[[str], None]
    _objects: Sequence[Trace | Item] | None
    inputs: list[Path]
    warnings: list[str]
    watch: Watch | None = None

    def read(self) -> Data:
        job, objects = self._job, self._objects or ()
        data = Data(
            self._pack, self._store, Filter(job.where, job.since), adopts=not lake_merritt.masker()
        )
        trace_paths, item_paths = reading.sort_out(self._pack, job.data)
        self.inputs += item_paths
        traces = {one.trace_id: one._records for one in objects if isinstance(one, Trace)}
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
                self.warnings.append(f"No item has the id of {counted(unused, 'output')}.")
        self._check_expected_outputs(items)
        # Now, since the store takes their traces. Rows wait until a target has seen them.
        data.items = [
            screened_item(self._privacy, item) if self._privacy and item.trace else item
            for item in items
        ]
        data.repeats = range(job.repeats or self._pack.repeats)
        if len(data.repeats) > 1 and not can_repeat(data):
            if job.repeats:
                raise SpanscoreError("--repeats is for a dataset's rows. A trace happened once.")
            data.repeats = range(1)
        return data

    @cached_property
    def _privacy(self) -> Privacy:
        return in_force(self._store)

    def _trace_reader(self, paths: list[Path], more: list[Batch]) -> Callable[[], Iterable[Batch]]:
        problems: list[str] = []

        def report(problem: str) -> None:
            problems.append(problem)
            self._on_problem(problem)

        found = expand(paths, on_problem=report)
        self.warnings += filter(None, [found.note()])
        self.inputs += (file for file in found.files if isinstance(file, Path))

        def read(advance: Callable[[int], None] | None = None) -> Iterator[Batch]:
            batches = read_trace_files(found.files, on_problem=report, on_progress=advance)
            traces = traces_in(chain(batches, more))
            if (first := next(traces, None)) is None:
                why = "as said above" if problems else "but only log records"
                raise DataError(f"There are no spans to score, {why}.")
            return map(self._privacy.applied_to, chain([first], traces))

        # The first reading comes now, so that files with nothing in them make no run.
        with self.watch(found.size() or None) if self.watch else nullcontext() as advance:
            readings = [read(advance)]
        return lambda: readings.pop() if readings else read()

    def _stored_ids(self, wanted: Filter) -> list[str]:
        if self._pack.ingester:
            raise SpanscoreError(f"The pack {self._pack.name!r} reads a data file. Name one.")
        trace_ids = wanted.to_score(self._store)
        self.warnings += filter(None, [reextraction.advice(self._store)])
        if unsettled := self._store.unsettled():
            self.warnings.append(left_unsettled(unsettled))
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


def can_repeat(data: Data) -> bool:
    return not (data.stored_ids or data.read_traces or any(item.trace for item in data.items))
