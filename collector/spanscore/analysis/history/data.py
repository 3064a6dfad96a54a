"""A history as plain JSON."""

from typing import Any

from spanscore.analysis.history.following import History, Step
from spanscore.analysis.history.shifts import Shift

Flagged = list[tuple[Step, Shift]]


def flagged(history: History) -> tuple[Flagged, Flagged]:
    """The regressions and the improvements, newest first.

    A change from a group's first run to its last is listed only if no one step explains it.
    """
    explained = {
        (id(line.drift), *_which_way(shift))
        for line in history.lines
        for step in line.steps
        for shift in step.shifts
        if shift.certainty != "noise" and step.new is not line.runs[0]
    }
    found = [
        (step, shift)
        for step in history.steps
        for shift in step.shifts
        if shift.certainty != "noise" and (id(step), *_which_way(shift)) not in explained
    ]
    return (
        [(step, shift) for step, shift in found if shift.difference.value < 0],
        [(step, shift) for step, shift in found if shift.difference.value > 0],
    )


def history_data(history: History) -> dict[str, Any]:
    regressions, improvements = (
        [{**_ends(step), **_shift(shift)} for step, shift in some] for some in flagged(history)
    )
    return {
        "pack": history.pack,
        "by": list(history.by),
        "groups": [
            {
                "key": line.key,
                "runs": [{**run.to_dict(), "stages": run.summary["stages"]} for run in line.runs],
                "steps": list(map(_step, line.steps)),
                "drift": line.drift and _step(line.drift),
            }
            for line in history.lines
        ],
        "regressions": regressions,
        "improvements": improvements,
        "keep_failing": {
            "count": history.stuck_count,
            "items": [item._asdict() for item in history.stuck],
        },
        "unstable_judges": [{**j._asdict(), "examples": j.examples or []} for j in history.judges],
        "left_out": {"unfinished": history.unfinished, "older": history.older},
    }


def _which_way(shift: Shift) -> tuple[object, bool]:
    return shift.measure, shift.difference.value > 0


def _ends(step: Step) -> dict[str, Any]:
    return {"old_run_id": step.old.run_id, "run_id": step.new.run_id}


def _step(step: Step) -> dict[str, Any]:
    return {
        **_ends(step),
        "changes": list(map(str, step.changes)),
        "compared": step.compared,
        "matched": step.matched,
        "broken": step.broken,
        "fixed": step.fixed,
        "differences": list(map(_shift, step.shifts)),
    }


def _shift(shift: Shift) -> dict[str, Any]:
    return {
        "measure": shift.measure.kind,
        "stage": shift.measure.stage,
        "criterion": shift.measure.criterion,
        "old": shift.old,
        "new": shift.new,
        "difference": shift.difference.value,
        "ci95": shift.difference.ci95,
        "items": shift.items,
        "certainty": shift.certainty,
    }
