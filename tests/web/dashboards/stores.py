"""Traces and scores put straight into a store, and the panels that come of them."""

import json
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from spanscore.analysis.browsing import TraceFilter, matching
from spanscore.evals import rows
from spanscore.store.api import Changes
from spanscore.store.rows import ScoreRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.web.dashboards.catalogue import built_in
from spanscore.web.dashboards.filling import fill
from tests.support import span

NOW = datetime(2026, 10, 1, 12, 0, 30, tzinfo=UTC)
AGENT = {"openinference.span.kind": "AGENT"}


def add(store, ages, attributes=AGENT, first=1, service="shop", version=None, **fields):
    resource = {"service.name": service} | ({"service.version": version} if version else {})
    fields |= {"service": service, "resource": json.dumps(resource)}
    spans = []
    for number, age in enumerate(ages, first):
        start = int((NOW - age).timestamp()) * 10**9
        times = {"start_ns": start, "end_ns": start + 10**9}
        spans.append(span(1, None, attributes, trace=number, **times, **fields))
    changes = Changes(adopt=Batch(spans))
    for trace in (Trace(Batch([one])) for one in spans):
        changes.traces.append(rows.trace_row(trace))
        changes.tool_calls += rows.tool_call_rows(trace)
        changes.llm_calls += rows.llm_call_rows(trace)
    store.save(changes)


def score(trace, outcome, stage="polite", **fields):
    id_ = trace and f"{trace:032x}"
    row = ScoreRow("run", "pack", "1", stage, id_, 0, id_, None, None, outcome, *[None] * 6, 1)
    return row._replace(**fields)


def panels_of(source, name="overview"):
    filled = fill(built_in(name), source)
    assert [each.error for each in filled if each.error] == []
    return {each.panel.title: each.content for each in filled}


def behind(store, address):
    """The numbers of the traces that the list shows at an address."""
    wanted = TraceFilter.model_validate(dict(parse_qsl(urlsplit(address).query)))
    return sorted(int(id_, 16) for id_ in matching(store, wanted, 100))
