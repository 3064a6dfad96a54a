"""What a lane does with a piece of traces or sessions. No I/O: records in, rows out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from spanscore.evals import received, rows, scoring
from spanscore.evals.item import Item
from spanscore.evals.live.lanes import Lane, Share
from spanscore.evals.pipeline import DEFAULTS, Options
from spanscore.evals.result import Scored, errored
from spanscore.evals.sessions import Gathered
from spanscore.store.api import Changes, FollowUp, Superseded
from spanscore.store.rows import TraceRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

OnCall = Callable[[Share, Item, str], None]


def score(
    lane: Lane,
    piece: Sequence[Gathered],
    options: Options = DEFAULTS,
    on_call: OnCall | None = None,
) -> Changes:
    # Logs can come before any span.
    traces = [Trace(records) for _, records in piece if records.spans and not lane.of_sessions]
    changes = rows.extraction(traces) if lane.is_main else Changes()
    for share in lane.shares:
        own = replace(
            options,
            only=share.runs,
            run_id=share.run_id,
            on_call=on_call and partial(on_call, share),
        )
        if lane.of_sessions:
            selected = scoring.select_sessions(share.pack, piece)
        else:
            selected = scoring.select_traces(share.pack, traces)
        _add(changes, share, scoring.score(share.pack, selected, own))
    if lane.is_main:
        received.add_scores(changes, traces)
    return changes


def give_up(lane: Lane, unreadable: Gathered, reason: str) -> Changes:
    """Errors for what cannot even be read, so that it leaves the queue and is seen."""
    key, records = unreadable
    changes = Changes(traces=[_bare_row(records)] if lane.is_main else [])
    subject = {"session_id" if lane.of_sessions else "trace_id": key}
    for share in lane.shares:
        stages = [stage.name for stage in share.pack.stages] if lane.is_main else share.stages
        errors = [errored(stage, None, reason) for stage in stages]
        changes.scores += [
            row._replace(**subject)  # type: ignore[arg-type]
            for row in rows.score_rows(share.run_id, share.pack, Item(id=key), errors)
        ]
    return changes


def supersede(changes: Changes, lane: Lane, revisions: Mapping[str, int]) -> None:
    """Mark a lane's rows as taking the place of whatever these were given before."""
    (changes.sessions if lane.of_sessions else changes.revisions).update(revisions)
    changes.session_lanes = list(lane.session_lanes)
    changes.superseded = [
        Superseded(share.run_id, share.leads, None if lane.is_main else list(share.stages))
        for share in lane.shares
    ]
    if lane.is_main:
        changes.superseded.append(received.EARLIER_ROWS)


def _add(changes: Changes, share: Share, scored: list[Scored]) -> None:
    for item, results in scored:
        if share.leads:
            changes.items.append(rows.item_row(share.run_id, item))
        own = [result for result in results if result.stage in share.stages]
        changes.scores += rows.score_rows(share.run_id, share.pack, item, own)
    selected = dict.fromkeys(item.trace.trace_id for item, _ in scored if item.trace)
    changes.follow_ups += [FollowUp(key, trace_id) for key in share.then for trace_id in selected]


def _bare_row(records: Batch) -> TraceRow:
    first = records.spans[0]
    return TraceRow._make([None] * len(TraceRow._fields))._replace(
        trace_id=first.trace_id,
        root_span_id=first.span_id,
        name=first.name,
        service=first.service,
        start_ns=first.start_ns,
        span_count=len(records.spans),
        agent_span_count=sum(span.kind is not None for span in records.spans),
    )
