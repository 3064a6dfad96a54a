"""What went wrong in a run, and what its gate made of that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import cast

from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Conclusion,
    Finding,
    Findings,
    Link,
    Table,
    Text,
    Tone,
)
from spanscore.analysis.reports.run.totals import Summary
from spanscore.analysis.reports.text import one_line
from spanscore.analysis.stored_run import RunReport
from spanscore.evals.gates.verdict import brief_id
from spanscore.evals.wording import counted, listed

_VERDICTS: dict[bool | None, tuple[str, Tone]] = {
    True: ("passed", "passed"),
    False: ("failed", "failed"),
    None: ("open", "error"),
}
_LISTS = {
    "fixed": "Fixed",
    "flaky": "Flaky, since they broke and then passed when tried again",
    "added": "Added",
    "removed": "Removed",
}
_LONGEST_ID, _LONGEST_REASON = 100, 400
_MOST_FLAKY, _MOST_CHANGES, _MOST_ALIKE = 100, 12, 5


def conclusion(found: RunReport) -> Iterator[Block]:
    gate = found.summary["gate"]
    if not found.finished:
        yield Text(f"{' '.join(gate['reasons'])} These are its totals so far.", warning=True)
    elif gate["reasons"]:
        word, tone = _VERDICTS[gate["passed"]]
        yield Conclusion(word.upper(), tone, gate["reasons"])


def checks(run: Summary) -> Iterator[Block]:
    """Left out where the conclusion has said it all."""
    gate = run["gate"]
    if any(check["reason"] not in gate["reasons"] for check in gate.get("checks", ())):
        worst_first = sorted(gate["checks"], key=lambda c: (False, None, True).index(c["passed"]))
        yield Findings(
            [Finding(*_VERDICTS[c["passed"]], c["name"], c["reason"]) for c in worst_first]
        )


def baseline(run: Summary) -> Iterator[Block]:
    if not (against := run.get("baseline")):
        return
    counts = against["counts"]
    how_many = f"{counts['broken']:,}" if counts["broken"] else "none"
    told = [
        f"{counted(against['matched'], 'item')} matched the baseline ({against['source']}),"
        f" and {how_many} newly broke.",
        *(
            f"{v}: {listed([*map(brief_id, against[k])], counts[k])}."
            for k, v in _LISTS.items()
            if counts[k]
        ),
    ]
    yield Text(" ".join(told))
    if broken := [_broken(run["run_id"], one) for one in against["broken"]]:
        yield Findings(broken, counts["broken"] - len(broken))
    if changes := against["changes"]:
        more = f"; and {len(changes) - _MOST_CHANGES} more" if changes[_MOST_CHANGES:] else ""
        shown = "; ".join(one_line(change, _LONGEST_REASON) for change in changes[:_MOST_CHANGES])
        yield Text(f"What differs from the baseline: {shown}{more}.")


def _broken(run_id: str, one: Summary) -> Finding:
    subject = one_line(brief_id(one["id"]))
    if one["id"] == one["trace_id"] and one["input"]:  # which is no name to know it by
        subject += f" (“{one_line(one['input'], 60)}”)"
    where, link = one["stage"], Link("run", run_id, one["id"])
    if one["span_id"]:
        where += f", at {span_in_words(one['span'], one['span_id'])}"
        link = Link("trace", one["trace_id"], one["span_id"]) if one["trace_id"] else link
    reason = one_line(f"In {where}: {one['reason']}", _LONGEST_REASON)
    return Finding("broke", "failed", subject, reason, link)


def span_in_words(name: str | None, span_id: str) -> str:
    return f"the span {one_line(name, _LONGEST_ID)} ({span_id})" if name else f"the span {span_id}"


def flaky(run: Summary) -> Iterator[Block]:
    if not (found := run.get("repeats")):
        return
    rows = [
        (
            Cell(brief_id(one["id"]), link=Link("run", run["run_id"], one["id"])),
            f"{one['passed']} of {one['of']}",
        )
        for one in found["flaky"][:_MOST_FLAKY]
    ]
    more = found["flaky_count"] - len(rows)
    yield (
        Table(["flaky item", "tries passed"], rows, [1], more)
        if rows
        else Text("No item is flaky.")
    )


def problems(found: RunReport, *, short_ids: bool = False) -> Iterator[Block]:
    """The first failures and errors of each stage, but for those told under the baseline."""
    run = found.summary
    told = {(one["stage"], one["id"]) for one in (run.get("baseline") or {}).get("broken", ())}
    alike: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)  # the items, in order
    for one in found.problems:
        if one.outcome != "failed" or (one.stage, one.item_id) not in told:
            alike[one.outcome, one.stage, one.reason or ""][one.item_id] = None
    stages = defaultdict(list)  # a target's crash is an error of every stage, and is told once
    for (outcome, stage, reason), ids in alike.items():
        stages[outcome, reason, tuple(islice(ids, _MOST_ALIKE))].append(stage)
    findings = [
        Finding(
            outcome,
            cast(Tone, outcome),
            f"{listed(names, most=3)}: {listed(_shortened(first, short_ids))}",
            one_line(reason, _LONGEST_REASON),
            Link("run", run["run_id"], first[0]),
        )
        for (outcome, reason, first), names in stages.items()
    ]
    if findings := [*findings, *_skips(found)]:
        yield Findings(findings)
    count = sum(totals["failed"] + totals["errors"] for totals in run["stages"].values())
    if count > len(found.problems) or any(len(ids) > _MOST_ALIKE for ids in alike.values()):
        query = f"from scores where run_id = '{run['run_id']}' and outcome in ('failed', 'error')"
        yield Text(f'For all {count:,} failures and errors: spanscore sql "{query}"', hint=True)


def _shortened(ids: Iterable[str], traces_too: bool) -> list[str]:
    """A trace is known by the start of its id."""
    is_trace = re.compile("[0-9a-f]{32}").fullmatch
    return [id_[:8] if traces_too and is_trace(id_) else brief_id(id_) for id_ in ids]


def _skips(found: RunReport) -> Iterator[Finding]:
    alike = defaultdict(list)
    for stage, count, reason in found.skips:
        alike[count, reason].append(stage)
    for (count, reason), stages in alike.items():
        subject = f"{listed(stages)} ({counted(count, 'time')})"
        yield Finding("skipped", "skipped", subject, one_line(reason or "", _LONGEST_REASON))
