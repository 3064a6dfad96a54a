"""Following a pack through its runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spanscore.analysis.history import grouping
from spanscore.analysis.history.judges import Wavering, wavering_judges
from spanscore.analysis.history.measures import Measurer
from spanscore.analysis.history.shifts import Shift, shifts_between, weigh
from spanscore.analysis.history.stuck import Streaks, StuckItem, lengthened, stuck_items
from spanscore.analysis.listing import ListedRun, list_runs
from spanscore.errors import SpanscoreError
from spanscore.evals.manifest import Change, Manifest, changes
from spanscore.evals.pairing import Pairing
from spanscore.store.api import Store


@dataclass
class Step:
    """From one run to a later one. Runs that cannot be compared have changes alone."""

    old: ListedRun
    new: ListedRun
    changes: list[Change]
    compared: bool = False
    matched: int = 0
    broken: int = 0
    fixed: int = 0
    shifts: list[Shift] = field(default_factory=list)


@dataclass
class Line:
    """A group of runs."""

    key: dict[str, str | None]
    runs: list[ListedRun]
    steps: list[Step]  # one to each run that follows another
    drift: Step | None  # from its first run to its last, since small steps add up


@dataclass
class History:
    pack: str
    by: Sequence[str]
    lines: list[Line]
    judges: list[Wavering]
    unfinished: int  # runs left out, as are the next
    older: int
    stuck: Sequence[StuckItem] = ()  # those that have failed longest
    stuck_count: int = 0

    @property
    def steps(self) -> list[Step]:
        """Newest first."""
        steps = [step for line in self.lines for step in (*line.steps, line.drift) if step]
        return sorted(steps, key=lambda s: (s.new.started_at, s.old.started_at), reverse=True)


def pack_history(
    store: Store, pack: str, *, by: Sequence[str] = (), limit: int | None = None
) -> History:
    """The newest runs of a pack, which is given by its name or its file."""
    listing = list_runs(store, pack, limit=limit)
    runs = [run for run in reversed(listing.runs) if run.state != "unfinished"]
    if not runs:
        raise SpanscoreError(f"No run of {pack} has finished. List them with: spanscore runs")
    by = by or grouping.COMPARABLE
    history = History(
        runs[0].pack,
        by,
        [_line(group, runs) for group in grouping.grouped(runs, by)],
        wavering_judges(store, runs),
        unfinished=len(listing.runs) - len(runs),
        older=listing.older,
    )
    history.stuck, history.stuck_count = stuck_items(store, runs, _compare(store, history))
    return history


def _line(group: grouping.Group, runs: Sequence[ListedRun]) -> Line:
    """Its runs are not yet compared."""

    def step(old: ListedRun, new: ListedRun) -> Step:
        return Step(old, new, changes(_manifest(old), _manifest(new)))

    steps = [step(old, new) for old, new in grouping.neighbours(group, runs) if old]
    alike = [run for run in group.runs if grouping.comparable(run, group.runs[-1])]
    return Line(group.key, group.runs, steps, step(alike[0], alike[-1]) if len(alike) > 2 else None)


def _compare(store: Store, history: History) -> Streaks:
    """Fills in the steps that can be compared."""
    steps = [step for step in reversed(history.steps) if grouping.comparable(step.old, step.new)]
    drifts = {id(line.drift) for line in history.lines}
    measurer = Measurer(store, [run for step in steps for run in (step.old, step.new)])
    streaks: Streaks = {}
    for step in steps:
        old, new = measurer.take(), measurer.take()
        pairing = Pairing(old.outcomes, new.outcomes)
        step.compared, step.matched = bool(pairing.pairs), len(pairing.pairs)
        step.broken, step.fixed = len(pairing.broken), len(pairing.fixed)
        step.shifts = list(shifts_between(old, new, pairing))
        if id(step) not in drifts:
            streaks[step.new.run_id] = lengthened(streaks.get(step.old.run_id, {}), pairing)
    weigh([step.shifts for step in reversed(steps)])
    return streaks


def _manifest(run: ListedRun) -> Manifest | None:
    return Manifest.model_validate(run.manifest) if run.manifest else None
