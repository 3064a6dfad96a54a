"""Noticing that no traffic comes, or that what comes is not scored."""

from spanscore.analysis.alerts.findings import ALL, Finding, Findings, Memory, Times, Trouble, clock
from spanscore.analysis.alerts.traffic import SECOND, Traffic
from spanscore.evals.durations import in_words
from spanscore.evals.live.lanes import plan
from spanscore.evals.wording import counted
from spanscore.store.api import among, as_list

_AGAIN = "Traffic has come again."


def check_silence(traffic: Traffic, memory: Memory, times: Times) -> Findings:
    """`memory.groups` has the time at which each group was last heard."""
    window_ns, findings = int(traffic.rule.seconds * SECOND), Findings()
    watched_since, now = times.watched_since, times.now
    seen_until = memory.cursor_ns

    def silent(group: str, since_ns: int) -> Finding:
        message = f"No {traffic.noun} has been scored since {clock(since_ns)}."
        return Finding(
            group, max(since_ns, watched_since) + window_ns, Trouble(since_ns, message, {})
        )

    if not traffic.rule.by:
        memory.groups.setdefault(ALL, watched_since)
    for row in traffic.ask(
        f"""SELECT "group", max(time_ns) AS last,
            list([before, time_ns] ORDER BY time_ns) FILTER (time_ns - before > {window_ns}) AS gaps
        FROM (SELECT *, lag(time_ns) OVER (PARTITION BY "group" ORDER BY time_ns) AS before
            FROM traffic)
        GROUP BY ALL""",
        seen_until - traffic.overlap_ns,
    ):
        group = row["group"]
        if group not in memory.groups and row["last"] <= min(seen_until, now - window_ns):
            continue  # its silence was accepted
        if memory.has_room_for(group) and row["last"] > memory.groups.get(group, 0):
            for start, end in () if traffic.live else row["gaps"] or ():
                findings.found += [silent(group, start), Finding(group, end, _AGAIN)]
            findings.found.append(Finding(group, row["last"], _AGAIN))
            memory.groups[group] = row["last"]
            memory.cursor_ns = max(memory.cursor_ns, row["last"])
    for group, last in memory.groups.items():
        if now - max(last, watched_since) > window_ns:
            findings.found.append(silent(group, last))
    return findings


def check_stalled(traffic: Traffic, memory: Memory, times: Times) -> Findings:
    now, seconds = times.now, traffic.rule.seconds
    # A trace with no root is still expected to grow, and a hurried one has lost its time.
    [waiting] = traffic.store.query(
        f"""SELECT count(DISTINCT key) AS count, min(arrived) AS oldest FROM (
            SELECT key, max(arrived_at) AS arrived FROM internal.queue
            WHERE lane IN {among("lanes")} GROUP BY lane, key HAVING bool_or(rooted))
        WHERE arrived > 0 AND arrived < $before""",
        {
            "lanes": as_list([lane.key for lane in plan([traffic.pack])]),
            "before": now / SECOND - seconds,
        },
    ).to_pylist()
    if not waiting["count"]:
        return Findings([Finding(ALL, now, "Scoring has caught up.")])
    if now - times.watched_since < seconds * SECOND:  # a server that has just started may catch up
        return Findings()
    late = counted(waiting["count"], traffic.noun)
    message = f"Waiting to be scored for over {in_words(seconds)}: {late}."
    trouble = Trouble(int(waiting["oldest"] * SECOND), message, {"waiting": waiting["count"]})
    return Findings([Finding(ALL, now, trouble)])
