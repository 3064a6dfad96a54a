"""Feeding a stage's outcomes to the sequential test, each once, and explaining its alarms."""

import logging
from typing import Any

from spanscore.analysis.alerts.findings import (
    EXAMPLES,
    Finding,
    Findings,
    Memory,
    Times,
    Trouble,
    clock,
)
from spanscore.analysis.alerts.traffic import SECOND, Traffic, counted_as
from spanscore.analysis.diagnosis.contrasts import Contrast, contrasts_of
from spanscore.analysis.diagnosis.report import contrast_data, feature_in_words
from spanscore.analysis.reports.figures import written
from spanscore.errors import SqlError
from spanscore.stats.drift import Drift
from spanscore.store.rows import CountedRow

log = logging.getLogger(__name__)

# The turns of a conversation fail together, so only one of them counts in this long.
_SESSION_NS = 600 * SECOND
_AT_ONCE = 50_000
_BEFORE = 2000  # how many from before the change are compared with those since
_MOST_CONTRASTS = 3
_DEPLOYED = ("version", "model", "environment", "service")


def check_drift(traffic: Traffic, memory: Memory, times: Times) -> Findings:
    rule, findings = traffic.rule, Findings()
    tests = {group: Drift.from_json(state) for group, state in memory.groups.items()}
    for group in tests.keys() - memory.firing.keys():
        # An alert that ended with its pack switched off comes again only on new evidence.
        tests[group].raised, tests[group].recovery = None, 1.0
    rows = _uncounted(traffic, memory)
    for row in sorted(rows, key=lambda row: row["start_ns"]):
        if not memory.has_room_for(group := row["group"]):
            continue
        if group not in tests:
            tests[group], memory.groups[group] = Drift(rule.one_in, rule.learn, rule.baseline), {}
        test = tests[group]
        before, after = test.status, test.add(row["failed"])
        if after == "alarmed" != before:
            findings.found.append(Finding(group, row["time_ns"], _explained(traffic, test, row)))
        elif before == "alarmed" != after:
            ending = "The failure rate is back to normal."
            findings.found.append(Finding(group, row["time_ns"], ending))
    memory.groups = {group: test.to_json() for group, test in tests.items()}
    memory.cursor_ns = max([memory.cursor_ns, *(row["time_ns"] for row in rows)])
    if traffic.live:
        firsts = {row[key]: row["time_ns"] for row in rows for key in ("own", "shared")}
        findings.counted = [CountedRow(*first) for first in firsts.items()]
    return findings


def standing(state: dict[str, Any]) -> str:
    """Where the test of one group stands, in words."""
    test = Drift.from_json(state)
    if test.status == "learning":
        return f"Learning what is normal: {test.normal.count:,} of {test.learn:,} counted."
    normal = f"{written(test.baseline, 'rate')} is normal"
    if test.raised:
        return (
            f"{written(test.rate_since, 'rate')} of the last {test.raised.count:,} fail; {normal}."
        )
    return f"Watching: a failure rate of {normal}."


def _countable(traffic: Traffic) -> str:
    shared = f"coalesce(session_id || ' ' || start_ns // {_SESSION_NS}, unit)"
    shared = shared if traffic.rule.per == "session" else "unit"
    return f"""(
        SELECT unit, trace_id, run_id, "group", start_ns, time_ns,
            (outcome = 'failed')::INT AS failed,
            {counted_as("unit")} AS own, {counted_as(shared)} AS shared
        FROM traffic WHERE complete AND outcome IN ('passed', 'failed'))"""


_ONCE = "QUALIFY row_number() OVER (PARTITION BY shared ORDER BY start_ns, unit) = 1"


def _uncounted(traffic: Traffic, memory: Memory) -> list[dict[str, Any]]:
    query = f"""SELECT t."group", start_ns, t.time_ns, failed, own, shared
        FROM {_countable(traffic)} t"""
    if not traffic.live:
        return traffic.ask(f"{query} {_ONCE} ORDER BY start_ns, unit", memory.cursor_ns)
    return traffic.ask(
        f"""{query} ANTI JOIN internal.counted a ON a.digest = own
        ANTI JOIN internal.counted b ON b.digest = shared {_ONCE}
        ORDER BY t.time_ns LIMIT {_AT_ONCE}""",
        memory.cursor_ns - traffic.overlap_ns,
    )


def _explained(traffic: Traffic, test: Drift, last: dict[str, Any]) -> Trouble:
    assert test.raised
    count, failures = test.raised.count, round(test.raised.failures)
    recent = traffic.ask(
        f"""FROM {_countable(traffic)} WHERE "group" = $group AND start_ns <= $last {_ONCE}
        ORDER BY start_ns DESC LIMIT {count + _BEFORE}""",
        0,
        group=last["group"],
        last=last["start_ns"],
    )
    since_ns = (recent[:count] or [last])[-1]["start_ns"]
    contrasts = _contrasts(traffic, recent)
    message = (
        f"{traffic.rule.stage} has failed {written(test.rate_since, 'rate')} of the time since "
        f"{clock(since_ns)} ({failures:,} of {count:,} {traffic.noun}s), where "
        f"{written(test.baseline, 'rate')} is normal."
    )
    if contrasts:
        message += f" What sets the failures apart: {'; '.join(map(_in_words, contrasts))}."
    details = {
        "stage": traffic.rule.stage,
        "outcome": "failed",
        "failed": failures,
        "counted": count,
        "rate": test.rate_since,
        "baseline": test.baseline,
        "contrasts": list(map(contrast_data, contrasts)),
        "examples": [row["trace_id"] for row in recent[:count] if row["failed"]][:EXAMPLES],
    }
    return Trouble(since_ns, message, details)


def _contrasts(traffic: Traffic, rows: list[dict[str, Any]]) -> list[Contrast]:
    """What was deployed comes first, since it can be rolled back."""
    run_ids, units = list({row["run_id"] for row in rows}), [row["unit"] for row in rows]
    try:
        found = contrasts_of(traffic.store, run_ids, stage=traffic.rule.stage, only=units).found
    except SqlError as error:  # the alarm matters more than its explanation
        log.warning("What sets the failures apart is not known: %s", error)
        return []
    return sorted(found, key=lambda one: one.kind not in _DEPLOYED)[:_MOST_CONTRASTS]


def _in_words(one: Contrast) -> str:
    with_it, without = (written(side.rate, "rate") for side in (one.with_it, one.without))
    return f"{feature_in_words(one)} ({with_it} fail, against {without})"
