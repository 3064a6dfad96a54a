"""Taking deleted traces out of the JSON that quotes them: summaries, review queues and alerts."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from spanscore.store.api import Changes, among, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.derived import replace_by_id, replace_saved, save_run
from spanscore.store.rows import AlertRow, RunRow, SavedRow
from spanscore.store.tables import AMONG, select

# The runs whose model calls quote other runs' items or labels, and name one as their own item.
ABOUT_RUNS = ("diagnose-", "calibrate-")

_QUEUE, _LETTER, _RULE = "review queue", "alert letter", "alert rule"  # kinds of saved things
_INCOMPLETE = "Some of its traces have been deleted since. Its totals still count them."
_WITHDRAWN = "Its details were deleted, since they may have quoted a deleted trace."


def out_of_summaries(cursor: Cursor, run_ids: Collection[str]) -> None:
    for run in select(cursor, "runs", RunRow, f"run_id IN {AMONG}", [as_list(run_ids)]):
        if (edited := without_aggregates(run)) != run:
            save_run(cursor, edited)


def without_aggregates(run: RunRow) -> RunRow:
    """An aggregator is any function of the items, so its result may hold their words."""
    if not run.summary or _INCOMPLETE in run.summary:
        return run
    before = json.loads(run.summary)
    warnings = [*before.get("warnings", ()), _INCOMPLETE]
    return run._replace(summary=json.dumps(before | {"aggregates": {}, "warnings": warnings}))


def out_of_queues(cursor: Cursor, subjects: Collection[str]) -> None:
    """A trace's id stands for its spans too."""
    if not (rows := select(cursor, "saved", SavedRow, "kind = ?", [_QUEUE])):
        return
    gone = set(subjects)
    for row in rows:
        queue = json.loads(row.value or "")
        left = [one for one in queue["items"] if gone.isdisjoint(one["about"][:3:2])]
        if len(left) < len(queue["items"]):
            replace_saved(cursor, [row._replace(value=json.dumps(queue | {"items": left}))])
    subject, ids = "(value ->> 'subject')", among("ids")
    cursor.delete(
        "saved",
        "starts_with(kind, 'review skips')"
        f" AND ({subject} IN {ids} OR split_part({subject}, ':', 1) IN {ids})",
        {"ids": as_list(subjects)},
    )


def out_of_alerts(cursor: Cursor, fired: range) -> None:
    """Nothing says which traces an alert's text came from, so all that may have seen one go."""
    alerts = select(cursor, "alerts", AlertRow, "fired_ns >= ?", [fired.start])
    replace_by_id(cursor, "alerts", [new for one in alerts if (new := _alert(one, fired)) != one])
    saved = select(cursor, "saved", SavedRow, "kind IN (?, ?)", [_LETTER, _RULE])
    replace_saved(cursor, [row for old in saved if (row := _saved(old, fired)) != old])


def out_of_changes(changes: Changes, written: range) -> Changes:
    """Of alerts, and of calls about runs, that were written in this time and are saved later."""
    return replace(
        changes,
        alerts=[_alert(one, written) for one in changes.alerts],
        saved=[_saved(one, written) for one in changes.saved],
        eval_calls=[
            call
            for call in changes.eval_calls
            if not (call.run_id.startswith(ABOUT_RUNS) and call.started_ns in written)
        ],
    )


def _alert(alert: AlertRow, fired: range) -> AlertRow:
    if alert.fired_ns in fired and _quotes_traffic(json.loads(alert.details)):
        return alert._replace(message=_WITHDRAWN, details="{}")
    return alert


def _saved(row: SavedRow, fired: range) -> SavedRow:
    if row.kind not in (_LETTER, _RULE) or not row.value:
        return row
    thing = json.loads(row.value)
    for fields in [thing["alert"]] if row.kind == _LETTER else thing["firing"].values():
        fields[:] = _alert(AlertRow(*fields), fired)
    return row if thing == json.loads(row.value) else row._replace(value=json.dumps(thing))


def _quotes_traffic(details: dict[str, Any]) -> bool:
    """Figures, and the names of tools, models and versions, are nobody's words."""
    has_text = any(isinstance(cell, str | list | dict) for cell in details.get("row", {}).values())
    return has_text or any(one["kind"] == "metadata" for one in details.get("contrasts", ()))
