"""Which runs belong on one line, and which run each is compared with."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanscore.analysis.listing import ListedRun
from spanscore.errors import SpanscoreError
from spanscore.evals.manifest import AXES
from spanscore.evals.wording import suggestion

COMPARABLE = ("scoring", "data", "variant")

_OTHER_AXES = ("variant", "version", "branch", "commit")


class Group(NamedTuple):
    key: dict[str, str | None]  # its value on each axis
    runs: list[ListedRun]  # oldest first


def grouped(runs: Sequence[ListedRun], by: Sequence[str]) -> list[Group]:
    """In the order of their first runs. Live runs are never in a group with others."""
    known = [*AXES, *_OTHER_AXES, *dict.fromkeys(axis for run in runs for axis in run.variant)]
    for axis in by:
        if axis not in known:
            raise SpanscoreError(f"There is no axis {axis!r} to group by{suggestion(axis, known)}")
    groups: dict[tuple[object, ...], Group] = {}
    for run in runs:
        key = {axis: _value(run, axis) for axis in by}
        groups.setdefault((run.state, *key.values()), Group(key, [])).runs.append(run)
    return list(groups.values())


def neighbours(
    group: Group, runs: Sequence[ListedRun]
) -> Iterator[tuple[ListedRun | None, ListedRun]]:
    """Each run after the last one of its variant: in its group, or failing that among all `runs`.

    So a new judge, which starts a new group, still shows as a change.
    """
    for place, run in enumerate(group.runs):
        before = _of_its_kind(run, group.runs[:place])
        if not before:
            earlier = _of_its_kind(run, [one for one in runs if one.started_at < run.started_at])
            before = [one for one in earlier if comparable(one, run)] or earlier
        yield before[-1] if before else None, run


def comparable(old: ListedRun, new: ListedRun) -> bool:
    finished = old.state == new.state == "finished"
    return finished and old.variant == new.variant and scoring_of(old) == scoring_of(new)


def scoring_of(run: ListedRun) -> str:
    """A run with no manifest is not known to be scored like any other."""
    return _value(run, "scoring") or run.run_id


def _of_its_kind(run: ListedRun, others: Sequence[ListedRun]) -> list[ListedRun]:
    return [one for one in others if (one.variant, one.state) == (run.variant, run.state)]


def _value(run: ListedRun, axis: str) -> str | None:
    if axis in AXES:
        return run.manifest.get("fingerprints", {}).get(axis) or None
    if axis == "variant":
        return run.variant_in_words or None
    named: dict[str, str | None] = {**run.git, "version": run.pack_version, **run.variant}
    return named.get(axis)
