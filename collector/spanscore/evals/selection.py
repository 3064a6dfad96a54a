"""A pack's `select`, `fields` and `references`: from traces or sessions to the items to score."""

from collections.abc import Sequence

from spanscore.evals.item import Item, item_of_session
from spanscore.evals.mapping import mapped
from spanscore.evals.packs import Pack
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace


def trace_items(pack: Pack, traces: Sequence[Trace]) -> list[Item]:
    """The items in the traces' order. Plain spans are items only if a `where` picks them."""
    where, by_span = pack.select.where, pack.select.level == "span"
    if where is None or not traces:
        if by_span:
            return _finished(pack, [Item.of(t, span) for t in traces for span in t.steps])
        return _finished(pack, [Item.of(trace) for trace in traces])

    from spanscore.evals import trace_sql  # DuckDB is large, and most packs do without

    if by_span:
        spans = trace_sql.matching_spans(traces, where)
        items = [Item.of(t, s) for t in traces for s in t.spans if (t.trace_id, s.span_id) in spans]
    else:
        chosen = trace_sql.matching_traces(traces, where)
        items = [Item.of(trace) for trace in traces if trace.trace_id in chosen]
    return _finished(pack, items)


def session_items(pack: Pack, sessions: Sequence[Session]) -> list[Item]:
    """A trace that is in no session comes as an item of its own, so that it is seen skipped."""
    if pack.select.where and sessions:
        from spanscore.evals import trace_sql

        chosen = trace_sql.matching_sessions(sessions, pack.select.where)
        sessions = [session for session in sessions if session.session_id in chosen]
    return _finished(pack, [_session_item(session) for session in sessions])


def _session_item(session: Session) -> Item:
    first = session.traces[0]
    alone = first.trace_id == session.session_id != first.session_id
    return Item.of(first) if alone else item_of_session(session)


def _finished(pack: Pack, items: list[Item]) -> list[Item]:
    if pack.fields.model_fields_set:
        items = [mapped(item, pack.fields) for item in items]
    return list(map(pack.references.join, items)) if pack.references else items
