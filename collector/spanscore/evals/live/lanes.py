"""Which stages are scored together, so that a slow one never holds up a fast one.

Every trace first takes the main lane, where it is extracted and scored by all packs' fast stages.
Then it joins a lane for each slow stage. Slow stages share a lane only where one needs the
other's outcome, or they call the same model; a fast stage that a slow one needs is simply worked
out again. Only built-in scorers are trusted to be fast: a pack's own that say so share a slow lane.

A pack that scores sessions has lanes of sessions: one for its fast stages, and the slow ones. A
session joins them all whenever the main lane extracts one of its traces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spanscore.errors import PackError
from spanscore.evals.packs import Pack, Stage
from spanscore.evals.provenance import Provenance
from spanscore.evals.rows import run_row
from spanscore.store.api import MAIN_LANE
from spanscore.store.rows import RunRow

DEFAULT_PACK = "agent-health"


@dataclass(frozen=True)
class Share:
    """One pack's part in a lane."""

    pack: Pack
    stages: tuple[str, ...]  # those whose scores this lane saves
    runs: frozenset[str]  # those, and all that they need
    leads: bool = False  # it saves the pack's items
    then: tuple[str, ...] = ()  # the lanes that the pack's selected traces join next

    @property
    def run_id(self) -> str:
        return live_run_id(self.pack)


@dataclass(frozen=True)
class Lane:
    key: str
    shares: tuple[Share, ...]
    of_sessions: bool = False
    session_lanes: tuple[str, ...] = ()  # those that the main lane feeds

    @property
    def is_main(self) -> bool:
        return self.key == MAIN_LANE

    @property
    def calls_models(self) -> bool:
        return any(stage.judge for stage in self._stages)

    @property
    def runs_users_code(self) -> bool:
        return not all(stage.scorer.is_built_in for stage in self._stages)

    @property
    def _stages(self) -> list[Stage]:
        return [s for share in self.shares for s in share.pack.stages if s.name in share.runs]


def live_run_id(pack: Pack) -> str:
    return f"live-{pack.fingerprint[:12]}"


def live_run(pack: Pack) -> RunRow:
    return run_row(
        live_run_id(pack), pack, Provenance(pack).manifest(), live=True, source="live traffic"
    )


def live_packs(packs: Sequence[Pack]) -> list[Pack]:
    """Each pack once. Scores go by a pack's name, so two that differ cannot share one."""
    by_name: dict[str, Pack] = {}
    for pack in packs:
        if pack.ingester or (pack.generation and not pack.has_target):
            raise PackError(f"{pack.name} ingests or generates data, so it is for `spanscore run`.")
        if lack := next(filter(None, (stage.lacks_model for stage in pack.stages)), None):
            raise PackError(f"{pack.name}: {lack}")
        first = by_name.setdefault(pack.name, pack)
        if first.fingerprint != pack.fingerprint:
            places = " and ".join(
                str(one.source.path or "a built-in pack") for one in (first, pack)
            )
            raise PackError(f"{places} are both named {pack.name!r}. Rename one.")
    return list(by_name.values())


def plan(packs: Sequence[Pack]) -> list[Lane]:
    """The main lane, then the others."""
    main: list[Share] = []
    others: list[Lane] = []
    for pack in packs:
        run_id, of_sessions = live_run_id(pack), pack.select.level == "session"
        groups = _slow_groups(pack.stages)
        slow = [Lane(f"{run_id}/{min(g)}", (_share(pack, g),), of_sessions) for g in groups]
        fast = {stage.name for stage in pack.stages}.difference(*groups)
        lead = replace(_share(pack, fast), leads=True)
        if of_sessions:
            others.append(Lane(run_id, (lead,), of_sessions))
        else:
            main.append(replace(lead, then=tuple(lane.key for lane in slow)))
        others += slow
    session_lanes = tuple(lane.key for lane in others if lane.of_sessions)
    return [Lane(MAIN_LANE, tuple(main), session_lanes=session_lanes), *others]


def single_lane(packs: Sequence[Pack], *, of_sessions: bool = False) -> Lane:
    """Every stage of the packs of one level, for a command that waits for all the scores anyway."""
    shares = [
        replace(_share(pack, {stage.name for stage in pack.stages}), leads=True)
        for pack in packs
        if (pack.select.level == "session") == of_sessions
    ]
    return Lane("sessions" if of_sessions else MAIN_LANE, tuple(shares), of_sessions)


def _slow_groups(stages: Sequence[Stage]) -> list[set[str]]:
    groups: list[set[str]] = []
    said_to_be_fast = {s.name for s in stages if s.fast and not s.scorer.is_built_in}
    for stage in stages:
        # Stages with one model wait for the same thing, and a process that calls models is large.
        alike = {
            s.name for s in stages if s.judge and stage.judge and s.judge.model == stage.judge.model
        }
        alike |= said_to_be_fast if stage.name in said_to_be_fast else set()
        needed = [group for group in groups if group & (stage.needs | alike)]
        if needed or alike or not stage.fast:
            groups = [group for group in groups if group not in needed]
            groups.append({stage.name}.union(*needed))
    return groups


def _share(pack: Pack, names: set[str]) -> Share:
    stages = tuple(stage.name for stage in pack.stages if stage.name in names)
    return Share(pack, stages, pack.with_needs(names))
