"""A rule in SQL, which is in trouble while its query gives a row that is not simply false."""

import json
import re
from typing import Any

from spanscore.analysis.alerts.findings import (
    MAX_GROUPS,
    Finding,
    Findings,
    Memory,
    Times,
    Trouble,
    group_of,
    moment,
)
from spanscore.analysis.alerts.traffic import GROUPED_BY, Traffic
from spanscore.analysis.reports.text import one_line
from spanscore.store import results

_TIMEOUT_SECONDS = 10


def check_sql(traffic: Traffic, memory: Memory, times: Times) -> Findings:
    findings = Findings()
    for now in times.at if traffic.rule.uses_now else [times.now]:
        rows = _rows(traffic, now)
        # Those that fire keep their places, or an unordered query would make them flap.
        kept = sorted(rows, key=lambda group: group not in memory.groups)[:MAX_GROUPS]
        rows = {group: rows[group] for group in kept}
        ended = [group for group in memory.groups if group not in rows]
        findings.found += [Finding(group, now, "The condition no longer holds.") for group in ended]
        findings.found += [
            Finding(group, now, _trouble(traffic, rows[group], now)) for group in rows
        ]
        memory.groups = dict.fromkeys(rows)
    return findings


def _rows(traffic: Traffic, now: int) -> dict[str, dict[str, Any]]:
    """The first of each group."""
    rule = traffic.rule
    table = traffic.store.query(
        rule.query, {"now": moment(now)}, max_rows=50 * MAX_GROUPS, timeout=_TIMEOUT_SECONDS
    )
    others = [field for field in table.schema if field.name not in rule.by]
    is_a_condition = [str(field.type) for field in others] == ["bool"]
    found: dict[str, dict[str, Any]] = {}
    for row in json.loads(results.to_json(results.records(table))):
        group = group_of(*(row[n] if n in rule.by else None for n in GROUPED_BY))
        if not (is_a_condition and not row.pop(others[0].name)):
            found.setdefault(group, {name: v for name, v in row.items() if name not in rule.by})
    return found


def _in_words(value: object) -> str:
    return one_line(str(float(f"{value:.6g}") if isinstance(value, float) else value), 80)


def _trouble(traffic: Traffic, row: dict[str, Any], now: int) -> Trouble:
    values = ", ".join(f"{name} = {_in_words(value)}" for name, value in row.items())
    message = f"The query gives {values}" if row else f"This holds: {traffic.rule.sql}"
    examples = re.findall(r"^[0-9a-f]{32}$", str(row.get("trace_id")))
    details = {"row": row, "examples": examples}
    return Trouble(now, f"{one_line(message, 400)}.", details)
