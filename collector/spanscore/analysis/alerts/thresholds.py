"""Plain limits on the traffic of a window of time."""

from typing import Any, NamedTuple

from spanscore.analysis.alerts.drift import EXAMPLES
from spanscore.analysis.alerts.findings import Finding, Findings, Memory, Trouble
from spanscore.analysis.alerts.traffic import SECOND, Traffic
from spanscore.analysis.reports.blocks import Unit
from spanscore.analysis.reports.figures import written
from spanscore.evals.durations import in_words
from spanscore.evals.wording import counted


class _Measure(NamedTuple):
    name: str
    unit: Unit
    value: str  # SQL for each row's, which is NULL where it says nothing
    total: str = "avg({})"


_MEASURES = {
    "min_pass_rate": _Measure(
        "pass rate", "rate", "CASE outcome WHEN 'passed' THEN 1 WHEN 'failed' THEN 0 END"
    ),
    "min_mean": _Measure("mean score", "number", "score"),
    "max_error_rate": _Measure(
        "share of errors", "rate", "(nullif(outcome, 'skipped') = 'error')::INT"
    ),
    "max_p95_seconds": _Measure(
        "95th percentile of seconds", "number", "duration_ms / 1000", "quantile_cont({}, 0.95)"
    ),
    "max_cost_usd": _Measure("cost", "usd", "cost_usd", "sum({})"),
}


def check_threshold(traffic: Traffic, memory: Memory, times: list[int]) -> Findings:
    """It resolves after a whole window within the limits, or a rate near one would flap."""
    rule, findings = traffic.rule, Findings()
    window_ns = int(rule.seconds * SECOND)
    for row in _measured(traffic, times, window_ns):
        group, now = row["group"], row["now"]
        # A sum that is over its limit is so however few rows there are.
        known = [k for k in rule.limits if row[f"n_{k}"] >= (1 if "cost" in k else rule.min_traces)]
        if broken := [key for key in known if _breaks(key, row[key], rule.limits[key])]:
            if memory.has_room_for(group):
                memory.groups[group] = now
                findings.found.append(
                    Finding(group, now, _trouble(traffic, row, broken, window_ns))
                )
        elif known and now - memory.groups.get(group, now) >= window_ns:
            del memory.groups[group]
            ending = f"It has been within its limits for {in_words(rule.seconds)}."
            findings.found.append(Finding(group, now, ending))
    return findings


def _measured(traffic: Traffic, times: list[int], window_ns: int) -> list[dict[str, Any]]:
    figures = (
        f"{one.total.format(one.value)} AS {key}, count({one.value}) AS n_{key}"
        for key, one in _MEASURES.items()
        if key in traffic.rule.limits
    )
    return traffic.ask(
        f"""SELECT "group", now, {", ".join(figures)},
            arg_max(trace_id, time_ns, {EXAMPLES})
                FILTER (outcome IN ('failed', 'error')) AS examples
        FROM traffic JOIN (SELECT unnest($times) AS now)
            ON time_ns > now - {window_ns} AND time_ns <= now
        WHERE complete AND finished GROUP BY ALL ORDER BY now""",
        times[0] - window_ns,
        times=times,
    )


def _breaks(key: str, value: float, limit: float) -> bool:
    return round(value, 12) < limit if key.startswith("min") else round(value, 12) > limit


def _trouble(traffic: Traffic, row: dict[str, Any], broken: list[str], window_ns: int) -> Trouble:
    rule = traffic.rule

    def told(key: str) -> str:
        name, unit, *_ = _MEASURES[key]
        side = "below" if key.startswith("min") else "above"
        figures = f"{written(row[key], unit)}, {side} {written(rule.limits[key], unit)}"
        return f"the {name} of {counted(row[f'n_{key}'], traffic.noun)} is {figures}"

    where = f" in {rule.stage}" if rule.stage else ""
    message = f"Over {in_words(rule.seconds)}{where}, {' and '.join(map(told, broken))}."
    details = {
        "stage": rule.stage,
        "values": {key[4:]: row[key] for key in rule.limits},
        "examples": row["examples"] or [],
    }
    return Trouble(row["now"] - window_ns, message, details)
