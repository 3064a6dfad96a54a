"""Privacy rules, applied to items before a scorer or a model is shown them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from spanscore.evals.concurrency import Waiter
from spanscore.evals.item import Item, item_of_session
from spanscore.evals.result import Scored
from spanscore.store.api import Store
from spanscore.store.privacy import in_force
from spanscore.trace.privacy import Privacy
from spanscore.trace.privacy.marks import REDACTED
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace

Fill = Callable[[Sequence[Scored], Waiter], list[Scored]]

_TEXTS = ("input", "output", "expected_output")
_LOOK_ALIKE = "Redaction hid whether the output differs from the expected one."


def screening(fill: Fill | None, store: Store | None, *, is_users_own: bool) -> Fill | None:
    """`fill`, with the rules applied to what it gives. Only the user's own code gets whole rows."""
    if not (privacy := in_force(store)):
        return fill

    def screen(selected: Sequence[Scored]) -> list[Scored]:
        return [Scored(screened_item(privacy, item), results) for item, results in selected]

    def screened_fill(selected: Sequence[Scored], waiter: Waiter) -> list[Scored]:
        if fill:
            selected = fill(selected if is_users_own else screen(selected), waiter)
        return screen(selected)

    return screened_fill


def screened_item(privacy: Privacy, item: Item) -> Item:
    """Where no content is kept, a row still has its texts: it is scored, and they are not saved."""
    if item.trace or item.session:
        item = _with_screened_spans(privacy, item)
    if not privacy.redacts:
        return item
    texts = {part: privacy.redact(getattr(item, part), part) for part in _TEXTS}
    was_same = item.output == item.expected_output and REDACTED not in (item.output or "")
    if texts["output"] == texts["expected_output"] and not was_same:
        texts["output_gap"] = _LOOK_ALIKE
    call = item.target_call
    is_of_trace = item.trace and item.id.startswith(item.trace.trace_id)
    return replace(
        item,
        **texts,
        id=item.id if is_of_trace else privacy.identifier(item.id),
        metadata=privacy.redact(item.metadata),
        target_call=call and call._replace(prompt=privacy.redact(call.prompt)),
    )


def _with_screened_spans(privacy: Privacy, item: Item) -> Item:
    if item.session:
        traces = [_screened_trace(privacy, trace) for trace in item.session.traces]
        before = item_of_session(item.session)
        after = item_of_session(Session(item.session.session_id, traces))
    else:
        assert item.trace
        if (trace := _screened_trace(privacy, item.trace)) is item.trace:
            return item
        before = Item.of(item.trace, item.span)
        after = Item.of(trace, item.span and trace.span(item.span.span_id))
    changes: dict[str, Any] = {"trace": after.trace, "span": after.span, "session": after.session}
    for part in ("input", "output") if privacy.keeps_content or not item.target_call else ():
        if getattr(item, part) == getattr(before, part):  # so that is where it came from
            changes |= {name: getattr(after, name) for name in (part, f"{part}_gap")}
    return replace(item, **changes)


@lru_cache(maxsize=1)  # the items for a trace's spans come one after another
def _screened_trace(privacy: Privacy, trace: Trace) -> Trace:
    records = privacy.applied_to(trace._records)
    return trace if records == trace._records else Trace(records)
