"""Checking a rule, and turning what it finds into alerts that fire once and resolve."""

import json
from collections.abc import Callable
from typing import NamedTuple

from spanscore.analysis.alerts.conditions import check_sql
from spanscore.analysis.alerts.drift import check_drift
from spanscore.analysis.alerts.findings import Finding, Findings, Memory, Times, Trouble
from spanscore.analysis.alerts.silence import check_silence, check_stalled
from spanscore.analysis.alerts.thresholds import check_threshold
from spanscore.analysis.alerts.traffic import Traffic
from spanscore.evals.digests import digest
from spanscore.evals.rows import json_text
from spanscore.store.rows import AlertRow, CountedRow

_CHECKS: dict[str, Callable[[Traffic, Memory, Times], Findings]] = {
    "drift": check_drift,
    "threshold": check_threshold,
    "silence": check_silence,
    "stalled": check_stalled,
    "sql": check_sql,
}


class Checked(NamedTuple):
    changes: list[AlertRow]  # each alert as it fired, and again as it resolved
    counted: list[CountedRow]


def check(traffic: Traffic, memory: Memory, times: Times) -> Checked:
    """`memory` is brought up to the last of the times."""
    findings = _CHECKS[traffic.rule.type](traffic, memory, times)
    changes = []
    for finding in findings.found:
        group, time_ns, trouble = finding
        if isinstance(trouble, Trouble) and group not in memory.firing:
            memory.firing[group] = _fired(traffic, finding, trouble)
            changes.append(memory.firing[group])
        elif isinstance(trouble, str) and group in memory.firing:
            changes.append(resolved(memory.firing.pop(group), time_ns, trouble))
    return Checked(changes, findings.counted)


def resolved(alert: AlertRow, time_ns: int, how: str) -> AlertRow:
    return alert._replace(resolved_ns=max(time_ns, alert.fired_ns), resolution=how)


def _fired(traffic: Traffic, finding: Finding, trouble: Trouble) -> AlertRow:
    pack, rule = traffic.pack.name, traffic.rule
    service, environment = json.loads(finding.group)
    return AlertRow(
        digest([pack, rule.name, finding.group, finding.time_ns]),
        pack,
        rule.name,
        rule.type,
        service,
        environment,
        trouble.message,
        json_text(trouble.details),
        max(0, trouble.since_ns),
        finding.time_ns,
    )
