"""A run as JUnit XML: a test case for each item, and one for each of the gate's checks."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from spanscore.analysis.reports.run.editions import stored_run
from spanscore.analysis.reports.run.findings import span_in_words
from spanscore.analysis.reports.run.totals import Summary
from spanscore.analysis.reports.text import lines, one_line
from spanscore.evals.gates.breakage import with_span_names
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_TOTALS = {"failures": "failed", "errors": "error", "skipped": "skipped"}
_OF_A_CHECK = {True: "passed", False: "failed", None: "error"}
_LONGEST_MESSAGE = 400

# A row for each item, or for each of the first reasons why it did not pass.
_CASES = f"""
WITH own AS (FROM scores WHERE run_id = $run),
tries AS (
    SELECT item_id, repeat, {OVERALL_SQL} AS outcome, min(scored_at) AS time FROM own GROUP BY ALL),
cases AS (
    SELECT item_id, {OVERALL_SQL} AS verdict, min(time) AS time, count(*) AS tries,
        count_if(outcome = 'passed')::BIGINT AS passes, sum(duration_ms) / 1000 AS seconds
    FROM tries LEFT JOIN (SELECT item_id, repeat, duration_ms FROM items WHERE run_id = $run)
    USING (item_id, repeat) GROUP BY item_id)
SELECT c.item_id, verdict, tries, passes, seconds, stage, outcome, left(reason, 2000) AS reason,
    trace_id, blamed_span_id AS span_id,
    row_number() OVER (PARTITION BY c.item_id ORDER BY outcome != verdict, scored_at) AS place
FROM cases c LEFT JOIN own s ON s.item_id = c.item_id AND verdict != 'passed'
    AND outcome IN (verdict, 'error')
QUALIFY place <= 20 ORDER BY time, c.item_id, place"""


class _Case(NamedTuple):
    name: str
    outcome: str
    message: str = ""
    text: str = ""
    seconds: float = 0


def as_junit(store: Store, run_id: str) -> str:
    run = stored_run(store, run_id, 0).summary
    suites = {run["pack"]: list(_items(store, run_id)), f"{run['pack']}.gate": list(_checks(run))}
    every = [case for cases in suites.values() for case in cases]
    root = Element("testsuites", _totals("spanscore", every))
    del root.attrib["skipped"]  # which Jenkins's schema has for a suite alone
    for name, cases in suites.items():
        if not cases:
            continue
        suite = SubElement(root, "testsuite", _totals(name, cases))
        SubElement(SubElement(suite, "properties"), "property", name="run_id", value=run_id)
        suite.extend(_element(name, case) for case in cases)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _items(store: Store, run_id: str) -> Iterator[_Case]:
    rows = with_span_names(store, store.query(_CASES, {"run": run_id}, timeout=600).to_pylist())
    for name, group in groupby(rows, lambda row: row["item_id"]):
        own = list(group)
        first = own[0]
        message = f"{first['stage']}: {first['reason']}"
        if first["tries"] > 1:
            message = f"Passed {first['passes']} of {first['tries']} tries. {message}"
        text = "\n".join(dict.fromkeys(map(_told, own)))
        yield _Case(name, first["verdict"], message, text, first["seconds"] or 0)


def _told(row: dict[str, Any]) -> str:
    where = f", at {span_in_words(row['span'], row['span_id'])}" if row["span_id"] else ""
    trace = f" in the trace {row['trace_id']}" if row["trace_id"] else ""
    return f"{row['outcome']}: {row['stage']}{where}{trace}: {row['reason']}"


def _checks(run: Summary) -> Iterator[_Case]:
    gate = run["gate"]
    checks = gate.get("checks", [])
    for check in checks:
        yield _Case(check["name"], _OF_A_CHECK[check["passed"]], check["reason"], check["reason"])
    # Such as a run in which nothing was scored, which must not look like a success.
    if not gate["passed"] and all(check["passed"] for check in checks):
        reasons = " ".join(gate["reasons"])
        yield _Case("conclusion", _OF_A_CHECK[gate["passed"]], reasons, reasons)


def _totals(name: str, cases: list[_Case]) -> dict[str, str]:
    return {
        "name": one_line(name),
        "tests": str(len(cases)),
        **{key: str(sum(c.outcome == outcome for c in cases)) for key, outcome in _TOTALS.items()},
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _element(suite: str, case: _Case) -> Element:
    named = {"classname": one_line(suite), "name": lines(case.name)}
    element = Element("testcase", named, time=f"{case.seconds:.3f}")
    if tag := _TAGS.get(case.outcome):
        told = SubElement(element, tag, message=one_line(case.message, _LONGEST_MESSAGE))
        told.text = lines(case.text)
    return element
