"""What a pack's rules would have said of the traffic that is stored. Nothing is saved or sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from spanscore.analysis.alerts import drift, notices
from spanscore.analysis.alerts.checking import check
from spanscore.analysis.alerts.findings import Memory, Times, clock, said_of
from spanscore.analysis.alerts.traffic import SECOND, Traffic
from spanscore.analysis.reports.blocks import Block, Finding, Findings, Heading, Report, Text
from spanscore.errors import SpanscoreError, SqlError
from spanscore.evals.packs import Pack
from spanscore.evals.packs.alert import Alert
from spanscore.evals.wording import counted, listed, suggestion
from spanscore.store.api import Store
from spanscore.store.rows import AlertRow

_STEPS_A_WINDOW = 10
_MOST_STEPS = {"threshold": 5000, "sql": 200}


@dataclass
class Tried:
    rule: Alert
    alerts: list[AlertRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def try_rules(
    store: Store, pack: Pack, names: Sequence[str], run_id: str | None, since_ns: int
) -> list[Tried]:
    known = [rule.name for rule in pack.alerts]
    if not known:
        raise SpanscoreError(f"The pack {pack.name!r} has no alerts. Add a rule under `alerts`.")
    for name in set(names).difference(known):
        raise SpanscoreError(f"The pack has no alert {name!r}{suggestion(name, known)}")
    return [
        _tried(Traffic(store, pack, rule, [run_id] if run_id else [], live=False), since_ns)
        for rule in pack.alerts
        if rule.name in (names or known)
    ]


def _tried(traffic: Traffic, since_ns: int) -> Tried:
    rule = traffic.rule
    if rule.type == "stalled":
        return Tried(
            rule, notes=["History does not say how long scoring took, so it is not tried."]
        )
    query = """SELECT count(time_ns), min(time_ns), max(time_ns), count(*) FILTER (NOT complete),
        count(*) - count(time_ns) FROM all_traffic WHERE coalesce(time_ns > $after, true)"""
    count, first, last, incomplete, untimed = traffic.ask(query, since_ns)[0].values()
    if untimed and not count:
        raise SpanscoreError(
            f"No scored {traffic.noun} has a time from 2000 to 2100, so there is no history to try "
            "a rule on. Give spans their times in nanoseconds since 1970."
        )
    if not count:
        raise SpanscoreError(
            f"No stored {traffic.noun} has a score from {rule.stage or 'a stage'} of the pack "
            f"{traffic.pack.name!r} in that time. Score history first, with: spanscore run PACK"
        )
    steps = (last - first) * _STEPS_A_WINDOW // int(rule.seconds * SECOND) + 1
    steps = min(steps if rule.type == "threshold" else count, _MOST_STEPS.get(rule.type, 1))
    memory = Memory("", since_ns)
    times = Times(first, [first + (last - first) * step // steps for step in range(steps + 1)])
    try:
        alerts = {alert.alert_id: alert for alert in check(traffic, memory, times).changes}
    except SqlError as error:
        raise SqlError(f"The alert {rule.name!r} cannot be checked: {error}") from None
    notes = [f"Tried on {counted(count, traffic.noun)}, from {clock(first)} to {clock(last)}."]
    if incomplete and rule.type in ("drift", "threshold"):
        notes.append(f"Left out as incomplete: {incomplete:,}.")
    if untimed:
        notes.append(f"Left out for having no time from 2000 to 2100: {untimed:,}.")
    if rule.type == "drift":
        notes += [said_of(g, rule.by, drift.standing(s)) for g, s in memory.groups.items()]
    apart = (last - first) / steps / SECOND
    if rule.type == "threshold" and apart > rule.seconds:
        notes.append("Only some of the windows are tried. For all, shorten the time with --since.")
    if rule.type == "sql":
        notes.append(
            f"It is tried at {steps + 1:,} moments, and at each also sees what came after $now."
            if rule.uses_now
            else "It does not use $now, so it is tried once, on the store as it is."
        )
    return Tried(rule, sorted(alerts.values(), key=lambda alert: alert.fired_ns), notes)


def trial_report(pack: Pack, tried: Sequence[Tried]) -> Report:
    rules = {
        one.rule.name: {"alerts": list(map(notices.as_data, one.alerts)), "notes": one.notes}
        for one in tried
    }
    blocks = [block for one in tried for block in _blocks(one)]
    return Report(f"Alerts of {pack.name}", "tried on history", blocks, {"rules": rules})


def _blocks(tried: Tried) -> Iterator[Block]:
    yield Heading(f"{tried.rule.name}: {counted(len(tried.alerts), 'alert')}")
    yield from map(Text, tried.notes)
    if tried.alerts:
        yield Findings(list(map(_finding, tried.alerts)))


def _finding(alert: AlertRow) -> Finding:
    end = f"to {clock(alert.resolved_ns)}" if alert.resolved_ns else "and still at the end"
    examples = notices.as_data(alert)["details"].get("examples")
    reason = alert.message + (f" For example: {listed(examples, most=2)}." if examples else "")
    return Finding(
        "fired", "failed", f"{notices.title(alert)}, {clock(alert.fired_ns)} {end}", reason
    )
