"""The alerts that fire or did, and the rules that are watched."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response

from spanscore.analysis.alerts import drift
from spanscore.analysis.alerts.findings import clock, group_in_words, group_of, said_of
from spanscore.analysis.alerts.monitor import Monitor
from spanscore.analysis.alerts.thresholds import limits_in_words
from spanscore.analysis.reports.text import and_more
from spanscore.evals.durations import in_words
from spanscore.evals.packs.alert import Alert
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.workbench import Workbench

_MOST_RESOLVED = 50
_MOST_GROUPS = 5
_ALERTS = f"""
    FROM alerts WHERE resolved_at IS NULL UNION ALL
    (FROM alerts WHERE resolved_at IS NOT NULL ORDER BY resolved_at DESC LIMIT {_MOST_RESOLVED})
    ORDER BY fired_at DESC"""


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter(prefix="/alerts")

    @pages.get("")
    def page() -> Response:
        watcher = bench.duties.alerts if bench.duties else None
        monitors = list(watcher.monitors.values()) if watcher else []
        watching = {(one.pack.name, one.rule.name): one for one in monitors}
        alerts = [
            _shown(alert, watching.get((alert["pack"], alert["name"])))
            for alert in bench.store.query(_ALERTS).to_pylist()
        ]
        return bench.page(
            "alerts/alerts.html",
            firing=[one for one in alerts if not one["resolved_at"]],
            resolved=[one for one in alerts if one["resolved_at"]],
            rules=[(one, _watches(one.rule), list(_standings(one))) for one in monitors],
            undelivered=watcher.undelivered() if watcher else {},
            watches_rules=bool(watcher),
            live=True,
        )

    @pages.post("/accept")
    def accept(alert: str) -> Response:
        bench.require_duties().alerts.accept(alert)
        return redirect(url("/alerts"))

    return pages


def _shown(alert: dict[str, Any], monitor: Monitor | None) -> dict[str, Any]:
    details = json.loads(alert["details"])
    wanted = {name: alert[name] for name in ("pack", "service", "environment")}
    ends = {"from": alert["since"], "to": alert["resolved_at"]}
    wanted |= {name: time and time.isoformat() for name, time in ends.items()}
    outcome, can_relearn = details.get("outcome"), bool(monitor and monitor.can_relearn)
    by = monitor.rule.by if monitor else []
    return alert | {
        "group": group_in_words(group_of(alert["service"], alert["environment"]), by),
        "examples": details.get("examples", []),
        "outcome": outcome,
        "traces": outcome and url("/traces", **wanted, stage=details["stage"], outcome=outcome),
        "can_relearn": can_relearn,
        "can_end": not alert["resolved_at"] and (can_relearn or alert["type"] == "drift"),
    }


def _watches(rule: Alert) -> str:
    window, by = in_words(rule.seconds), f", by {' and '.join(rule.by)}" if rule.by else ""
    return {
        "drift": f"A rise in the failures of {rule.stage}{by}, with at most one false alarm in "
        f"{rule.one_in:,.0f} traces",
        "threshold": f"{limits_in_words(rule)} in {rule.stage or 'the whole pack'}, "
        f"over {window}{by}",
        "silence": f"No traffic for {window}{by}",
        "stalled": f"Scoring that is {window} behind",
        "sql": f"A query{by}:",
    }[rule.type]


def _standings(monitor: Monitor) -> Iterator[str]:
    """Those of the groups that fire come first."""
    rule, memory = monitor.rule, monitor.memory
    if rule.type not in ("drift", "silence"):
        return
    groups = sorted(memory.groups, key=lambda group: (group not in memory.firing, group))
    for group in groups[:_MOST_GROUPS]:
        state = memory.groups[group]
        if rule.type == "drift":
            said = drift.standing(state)
        else:
            said = f"Nothing since {clock(state)}." if group in memory.firing else "Watching."
        yield said_of(group, rule.by, said)
    if not groups:
        yield "Waiting for traffic."
    elif more := len(groups[_MOST_GROUPS:]):
        yield and_more(more)
