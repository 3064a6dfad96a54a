"""The inside of a process that scores partitions of a run's stored traces."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spanscore.errors import SpanscoreError
from spanscore.evals import scoring
from spanscore.evals.packs import Pack
from spanscore.evals.pipeline import Options
from spanscore.evals.privacy import screened_item
from spanscore.evals.result import Result, Scored
from spanscore.evals.runs.data import Read, piece_of, read_stored
from spanscore.evals.runs.findings import Findings, add_rows
from spanscore.evals.supervision.batch_worker import Parcel
from spanscore.evals.supervision.calling import Caller
from spanscore.evals.supervision.inside import Inside, Task
from spanscore.llm.environment import load_env
from spanscore.store.api import Changes, Store
from spanscore.store.location import Lake
from spanscore.trace.privacy import Privacy


class Setup(NamedTuple):
    run_id: str
    concurrency: int
    lake: Lake | None  # to read a partition's keys from, and to save to; else it comes read
    privacy: Privacy
    mask: Callable[[Scored], Scored] | None
    is_timed: bool  # a scorer's call may be stopped


@dataclass
class Yield:
    """All that the command needs of a partition."""

    findings: Findings
    changes: Changes = field(default_factory=Changes)  # unless the worker has saved them
    kept: list[tuple[Parcel, list[Result]]] = field(default_factory=list)  # for aggregators
    size: int = 0  # in traces
    seconds: float = 0.0  # that its extraction and scoring took

    def scored(self) -> list[Scored]:
        return [Scored(parcel.opened(), results) for parcel, results in self.kept]


def ready(setup: Setup, inside: Inside, packs: list[Pack]) -> Callable[[Task], Yield]:
    [pack] = packs
    scorer = _Scorer(setup, inside, pack)
    gc.freeze()
    gc.set_threshold(1_000_000)  # objects are collected after each read
    return scorer.score


class _Scorer(ExitStack):
    def __init__(self, setup: Setup, inside: Inside, pack: Pack) -> None:
        super().__init__()
        self._setup, self._inside, self._pack = setup, inside, pack
        self._lake = self._open(setup.lake) if setup.lake else None
        caller = Caller(inside.line) if inside.line else None
        self._options = Options(
            run_id=setup.run_id,
            concurrency=setup.concurrency,
            ask=caller.answer if caller else None,
        )
        self._is_timed = False  # reading and extraction are not
        inside.beat_while(lambda: not self._is_timed or bool(caller and caller.is_waiting()))

    def score(self, task: Task) -> Yield:
        pack, setup = self._pack, self._setup
        numbers = {stage.name: number for number, stage in enumerate(pack.stages)}
        options = replace(
            self._options,
            concurrency=1 if task.one_by_one else setup.concurrency,
            on_call=lambda item, stage: self._inside.announce(task.broken, numbers[stage], item),
        )
        reads: Iterable[Read] = (
            read_stored(pack, self._lake, task.work) if self._lake else [task.work]
        )
        done = Yield(Findings(pack))
        for read in reads:
            started = time.monotonic()
            piece = piece_of(pack, read)
            scored = self._scored(piece.selected, options)
            done.findings.add(pack, piece.selected, scored)
            done.changes.revisions |= piece.changes.revisions
            shown = list(map(setup.mask, scored)) if setup.mask else scored
            add_rows(done.changes, setup.run_id, pack, shown)
            if pack.aggregators:
                done.kept += [(Parcel.of(0, item), results) for item, results in scored]
            done.size += piece.size
            done.seconds += time.monotonic() - started
            del read, piece, scored, shown
            gc.collect(0)  # spans refer to each other, and a whole partition's would pile up
        if self._lake:
            done.changes.repeated_run = setup.run_id  # Dask runs a task again if its answer is lost
            self._lake.save(done.changes)
            done.changes = Changes()
        return done

    def _scored(self, selected: Sequence[Scored], options: Options) -> list[Scored]:
        if privacy := self._setup.privacy:
            selected = [Scored(screened_item(privacy, item), rows) for item, rows in selected]
        self._is_timed = self._setup.is_timed
        try:
            return scoring.score(self._pack, selected, options)
        finally:
            self._is_timed = False

    def _open(self, lake: Lake) -> Store:
        """With the worker's own credentials."""
        from spanscore.store.sharing import open_store

        load_env()
        store = self.enter_context(open_store(lake, create=False))
        # In another lake of the same name, every trace would seem to have been deleted.
        if not store.query("FROM runs WHERE run_id = $id", {"id": self._setup.run_id}).num_rows:
            raise SpanscoreError(f"The lake that it finds at {lake} is not the command's.")
        return store
