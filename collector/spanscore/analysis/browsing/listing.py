"""The traces that pass a filter. Paging goes by a trace, so that arrivals do not shift it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from spanscore.analysis.browsing.filters import TraceFilter
from spanscore.analysis.browsing.recency import widening
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store, among, as_list

_TIMEOUT = 15
_PLACE = "coalesce(start_time, TIMESTAMPTZ 'epoch')"
_CHARACTERS = 300


class ListedTrace(NamedTuple):
    """Its texts are only their beginnings."""

    trace_id: str
    start_time: datetime | None
    name: str
    input: str | None
    output: str | None
    service: str | None
    duration_ms: float | None
    span_count: int
    tokens: int | None
    cost_usd: float | None
    error: bool
    complete: bool
    truncated: bool
    outcome: str = "unscored"
    stage: str | None = None  # the first that failed or else erred
    reason: str | None = None
    problems: int = 0  # how many stages did


def matching(
    store: Store, wanted: TraceFilter, limit: int, *, before: str = "", after: str = ""
) -> list[str]:
    """The ids of the newest traces, or of the nearest `before` or `after` one. Nearest first."""
    if wanted.where:  # by itself first, so that an error quotes nothing but the user's own words
        for alone in (wanted.where, f"({wanted.where}\n)"):  # the latter refuses a LIMIT
            store.query(f"FROM traces WHERE {alone}", max_rows=0, timeout=_TIMEOUT)
    sign, order = (">", "ASC") if after else ("<", "DESC")
    condition, parameters = wanted.condition(), wanted.parameters()
    edge_time = None
    if edge := after or before:
        place = store.query(f"SELECT {_PLACE} FROM traces WHERE trace_id = $id", {"id": edge})
        if not place:
            return []
        parameters |= {"edge": edge, "edge_time": (edge_time := place[0][0].as_py())}
        condition += f" AND {_PLACE} {sign}= $edge_time"
        condition += f" AND ({_PLACE} != $edge_time OR trace_id {sign} $edge)"
    nulls, reaches = "NULLS LAST", widening(store, edge_time)
    if after and edge_time:  # the edge bounds these, unless it has no time itself
        nulls = "NULLS FIRST"
        reaches = ["start_time >= $edge_time" if edge_time.timestamp() > 0 else "true"]
    for within in reaches:
        table = store.query(
            f"SELECT trace_id FROM internal.traces WHERE {within} AND {condition}"
            f" ORDER BY start_time {order} {nulls}, trace_id {order} LIMIT {limit:d}",
            parameters,
            timeout=_TIMEOUT,
        )
        if table.num_rows == limit:
            break
    return list(table[0].to_pylist())


def described(store: Store, trace_ids: Sequence[str], wanted: TraceFilter) -> list[ListedTrace]:
    """In the order given, with their outcomes as the filter sees them."""
    if not trace_ids:
        return []
    parameters = wanted.parameters() | {"ids": as_list(trace_ids)}
    these = f"trace_id IN {among('ids')}"
    # Knowing where they lie spares the reading of every other trace's text.
    query = "SELECT min(first_seen) AS first, max(first_seen) AS last, count(*) AS found"
    for within in widening(store):
        [place] = store.query(
            f"{query} FROM internal.traces WHERE {within} AND {these}", parameters
        ).to_pylist()
        if place.pop("found") == len(trace_ids):
            break
    parameters |= place
    these += " AND first_seen BETWEEN $first AND $last"
    texts = ", ".join(
        f"left({name}, {_CHARACTERS}) AS {name}" for name in ("name", "input", "output", "service")
    )
    traces = store.query(
        f"SELECT trace_id, start_time, {texts}, duration_ms, span_count, cost_usd, error, complete,"
        " truncated, try_cast(input_tokens::HUGEINT + output_tokens AS UBIGINT) AS tokens"
        f" FROM internal.traces WHERE {these}",
        parameters,
    )
    amiss = "FILTER (outcome IN ('failed', 'error'))"
    worst = f"ORDER BY outcome DESC, pack, scored_ns) {amiss}"
    verdicts = store.query(
        f"SELECT trace_id, {OVERALL_SQL} AS outcome, first(stage {worst} AS stage,"
        f" first(left(reason, {_CHARACTERS}) {worst} AS reason,"
        f" count(DISTINCT (pack, stage)) {amiss} AS problems"
        f" FROM {wanted.scores()} WHERE {these} GROUP BY trace_id",
        parameters,
    )
    rows = {row["trace_id"]: row for row in traces.to_pylist()}
    for verdict in verdicts.to_pylist():
        rows.get(verdict["trace_id"], {}).update(verdict)
    return [ListedTrace(**rows[id_]) for id_ in trace_ids if id_ in rows]
