"""Plain limits on the traffic of a window of time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from spanscore.analysis.alerts.findings import EXAMPLES, Finding, Findings, Memory, Times, Trouble
from spanscore.analysis.alerts.traffic import SECOND, Traffic, counted_as
from spanscore.analysis.reports.blocks import Unit
from spanscore.analysis.reports.figures import written
from spanscore.evals.durations import in_words
from spanscore.evals.packs.alert import Alert
from spanscore.evals.wording import counted
from spanscore.store.rows import CountedRow


class _Measure(NamedTuple):
    name: str
    unit: Unit
    value: str  # SQL for each row's, which is NULL where it says nothing
    outcome: str | None  # that of the rows which break it; None if it is not about scores
    total: str = "avg({})"


_MEASURES = {
    "min_pass_rate": _Measure(
        "pass rate", "rate", "CASE outcome WHEN 'passed' THEN 1 WHEN 'failed' THEN 0 END", "failed"
    ),
    "min_mean": _Measure("mean score", "number", "score", "failed"),
    "max_error_rate": _Measure(
        "share of errors", "rate", "(nullif(outcome, 'skipped') = 'error')::INT", "error"
    ),
    "max_p95_seconds": _Measure(
        "p95 latency in seconds",
        "number",
        "duration_ms / 1000",
        None,
        "quantile_cont({}, 0.95)",
    ),
    "max_cost_usd": _Measure("cost", "usd", "cost_usd", None, "sum({})"),
}
# With each new turn, a session is new again.
_DIGEST = counted_as("unit || trace_id")
_AS_FIRST_SCORED = f"""(
    SELECT traffic.* REPLACE (coalesce(counted.time_ns::BIGINT, traffic.time_ns) AS time_ns)
    FROM traffic LEFT JOIN internal.counted ON digest = {_DIGEST})"""


class _Reading(NamedTuple):
    limit: str
    value: float
    rows: int
    examples: list[str] | None
    since_ns: int  # when the first of the rows began

    def breaks(self, rule: Alert) -> bool:
        value, limit = round(self.value, 12), rule.limits[self.limit]
        return bool(value < limit if self.limit.startswith("min") else value > limit)

    def is_enough(self, rule: Alert) -> bool:
        """A sum that is over its limit is so however few rows there are."""
        return self.limit == "max_cost_usd" or self.rows >= rule.min_traces


def check_threshold(traffic: Traffic, memory: Memory, times: Times) -> Findings:
    """It resolves after a whole window within the limits, or a rate near one would flap.

    `memory.groups` has the last time at which each group that fires broke a limit.
    """
    rule, findings = traffic.rule, Findings()
    window_ns, window = int(rule.seconds * SECOND), in_words(rule.seconds)
    readings: dict[int, dict[str, list[_Reading]]] = {now: defaultdict(list) for now in times.at}
    for source, limits in _sources(traffic).items():
        seen = replace(traffic, only_stage=source)
        findings.counted += _uncounted(seen, times.now - window_ns) if traffic.live else []
        for now, group, reading in _measured(seen, limits, list(readings), window_ns):
            readings[now][group].append(reading)
    memory.groups = {group: at for group, at in memory.groups.items() if group in memory.firing}
    for now, groups in readings.items():
        for group in sorted({*groups, *memory.groups}):
            broken = [one for one in groups[group] if one.breaks(rule)]
            sure = [one for one in broken if one.is_enough(rule)]
            if group not in memory.groups:
                if sure and memory.has_room_for(group):
                    memory.groups[group] = now
                    trouble = _trouble(traffic, groups[group], sure)
                    findings.found.append(Finding(group, now, trouble))
            elif broken:
                memory.groups[group] = now
            elif now - max(memory.groups[group], times.watched_since) >= window_ns:
                del memory.groups[group]
                how = "It has been within its limits" if groups[group] else "Nothing was measured"
                findings.found.append(Finding(group, now, f"{how} for {window}."))
    return findings


def limits_in_words(rule: Alert) -> str:
    each = (f"{_MEASURES[limit].name} {_beyond(rule, limit)}" for limit in rule.limits)
    return f"A {' or a '.join(each)}"


def _beyond(rule: Alert, limit: str) -> str:
    side = "below" if limit.startswith("min") else "above"
    return f"{side} {written(rule.limits[limit], _MEASURES[limit].unit)}"


def _sources(traffic: Traffic) -> dict[str | None, list[str]]:
    """The limits, by the one stage that they wait for. Latency and cost wait for no judge."""
    stages, sources = traffic.pack.stages, defaultdict(list)
    waits = traffic.live and not traffic.rule.stage and not all(stage.fast for stage in stages)
    soonest = next((stage.name for stage in stages if stage.fast and not stage.needs), None)
    for limit in traffic.rule.limits:
        sources[soonest if waits and not _MEASURES[limit].outcome else None].append(limit)
    return sources


def _uncounted(traffic: Traffic, after_ns: int) -> list[CountedRow]:
    """A row keeps its first time, so that scoring it again brings it into no later window."""
    query = f"""SELECT {_DIGEST} AS own, max(time_ns) FROM traffic
        ANTI JOIN internal.counted ON digest = {_DIGEST} WHERE complete AND finished GROUP BY own"""
    return [CountedRow(*row.values()) for row in traffic.ask(query, after_ns)]


def _measured(
    traffic: Traffic, limits: list[str], moments: list[int], window_ns: int
) -> Iterator[tuple[int, str, _Reading]]:
    for row in traffic.ask(
        f"""SELECT "group", now, {", ".join(map(_figures, limits))}
        FROM {_AS_FIRST_SCORED if traffic.live else "traffic"}
        JOIN (SELECT unnest($moments) AS now) ON time_ns > now - {window_ns} AND time_ns <= now
        WHERE complete AND finished GROUP BY ALL""",
        moments[0] - window_ns,
        moments=moments,
    ):
        for limit in limits:
            if row[limit]["rows"]:
                yield row["now"], row["group"], _Reading(limit, **row[limit])


def _figures(limit: str) -> str:
    _, _, value, outcome, total = _MEASURES[limit]
    examples = f"arg_max(trace_id, {'time_ns' if outcome else value}, {EXAMPLES})"
    examples += f" FILTER (outcome = '{outcome}')" if outcome else ""
    figures = f"'value': {total.format(value)}, 'rows': count({value}), 'examples': {examples}"
    return f"{{{figures}, 'since_ns': min(start_ns)}} AS {limit}"


def _trouble(traffic: Traffic, readings: list[_Reading], broken: list[_Reading]) -> Trouble:
    rule = traffic.rule

    def told(one: _Reading) -> str:
        name, unit, *_ = _MEASURES[one.limit]
        figures = f"{written(one.value, unit)}, {_beyond(rule, one.limit)}"
        return f"the {name} of {counted(one.rows, traffic.noun)} is {figures}"

    where = f" in {rule.stage}" if rule.stage else ""
    message = f"Over {in_words(rule.seconds)}{where}, {' and '.join(map(told, broken))}."
    details = {
        "stage": rule.stage,
        "outcome": _MEASURES[broken[0].limit].outcome,
        "values": {one.limit.partition("_")[2]: one.value for one in readings},
        "examples": broken[0].examples or [],
    }
    return Trouble(broken[0].since_ns, message, details)
