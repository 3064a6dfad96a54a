"""The alerts that fire or did, and the rules that are watched."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response

from spanscore.analysis.alerts import drift
from spanscore.analysis.alerts.findings import clock, group_in_words
from spanscore.analysis.alerts.monitor import Monitor
from spanscore.evals.durations import in_words
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.workbench import Workbench

_MOST_RESOLVED = 50
_MOST_GROUPS = 10
_ALERTS = f"""
    FROM alerts WHERE resolved_at IS NULL UNION ALL
    (FROM alerts WHERE resolved_at IS NOT NULL ORDER BY resolved_at DESC LIMIT {_MOST_RESOLVED})
    ORDER BY fired_at DESC"""


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter(prefix="/alerts")

    @pages.get("")
    def page() -> Response:
        alerts = list(map(_shown, bench.store.query(_ALERTS).to_pylist()))
        monitors = list(bench.alerts.monitors.values())
        return bench.page(
            "alerts/alerts.html",
            firing=[one for one in alerts if not one["resolved_at"]],
            resolved=[one for one in alerts if one["resolved_at"]],
            rules=[(one, _watches(one), list(_standings(one))) for one in monitors],
            undelivered={
                one.alert.alert_id: one for one in bench.alerts.undelivered() if one.problem
            },
            live=True,
        )

    @pages.post("/accept")
    def accept(alert: str) -> Response:
        bench.alerts.dismiss(alert)
        return redirect(url("/alerts"))

    return pages


def _shown(alert: dict[str, Any]) -> dict[str, Any]:
    details = json.loads(alert["details"])
    wanted = {name: alert[name] for name in ("pack", "service", "environment")}
    ends = {"from": alert["since"], "to": alert["resolved_at"]}
    wanted |= {name: time and time.isoformat() for name, time in ends.items()}
    failing = url("/traces", **wanted, stage=details.get("stage"), outcome="failed")
    return alert | {
        "examples": details.get("examples", []),
        "failing": failing if "stage" in details else None,
    }


def _watches(monitor: Monitor) -> str:
    rule = monitor.rule
    window, limits = in_words(rule.seconds), ", ".join(f"{k} {v:g}" for k, v in rule.limits.items())
    return {
        "drift": f"A rise in the failures of {rule.stage}, with at most one false alarm in "
        f"{rule.one_in:,.0f} traces",
        "threshold": f"{limits} for {rule.stage or 'the whole pack'}, over {window}",
        "silence": f"No traffic for {window}",
        "stalled": f"Scoring that is {window} behind",
        "sql": rule.sql or "",
    }[rule.type]


def _standings(monitor: Monitor) -> Iterator[str]:
    groups = list(monitor.memory.groups.items())
    if monitor.rule.type not in ("drift", "silence"):
        return
    for group, state in groups[:_MOST_GROUPS]:
        is_drift = monitor.rule.type == "drift"
        yield group_in_words(group) + (
            drift.standing(state) if is_drift else f"Heard {clock(state)}."
        )
    if not groups:
        yield "Waiting for traffic."
    elif more := len(groups[_MOST_GROUPS:]):
        yield f"…and {more} more."
