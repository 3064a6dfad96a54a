"""From whole traces and sessions to scored items: the step that live and batch scoring share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from spanscore.errors import SqlError
from spanscore.evals.item import Item, item_of_session
from spanscore.evals.packs import Pack
from spanscore.evals.pipeline import DEFAULTS, Options, score_items
from spanscore.evals.result import Result, Scored, errored, skipped
from spanscore.evals.selection import session_items, trace_items
from spanscore.evals.sessions import MAX_TRACES, Gathered
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace

Subject = TypeVar("Subject", Trace, Session)

_ONLY_PLAIN_SPANS = "There are no agent, model or tool spans."
_NO_SESSION = "The trace is in no session. Set session.id or gen_ai.conversation.id on a span."
_TOO_LONG = f"The session has over {MAX_TRACES:,} traces. Give each conversation an id of its own."


def select_traces(pack: Pack, traces: Sequence[Trace]) -> list[Scored]:
    """The pack's items. One that no scorer should be shown has its results already."""
    return _select(pack, traces, trace_items, Item.of)


def select_sessions(pack: Pack, gathered: Sequence[Gathered]) -> list[Scored]:
    sessions = [
        Session(key, map(Trace, records.by_trace().values()))
        for key, records in gathered
        if records
    ]
    return _select(pack, sessions, session_items, item_of_session)


def score(pack: Pack, selected: Sequence[Scored], options: Options = DEFAULTS) -> list[Scored]:
    """Give results to the items that have none yet."""
    items = [item for item, rows in selected if not rows]
    results = iter((options.score_with or score_items)(pack, items, options))
    return [Scored(item, rows or next(results)) for item, rows in selected]


def _select(
    pack: Pack,
    subjects: Sequence[Subject],
    items_of: Callable[[Pack, Sequence[Subject]], list[Item]],
    as_item: Callable[[Subject], Item],
) -> list[Scored]:
    try:
        return [Scored(item, _refusal(pack, item)) for item in items_of(pack, subjects)]
    except SqlError as error:
        # A condition can fail on one trace's values, as a cast does. That is its error alone.
        if len(subjects) > 1:
            halves = subjects[: len(subjects) // 2], subjects[len(subjects) // 2 :]
            return [one for half in halves for one in _select(pack, half, items_of, as_item)]
        reason = f"select.where failed here: {str(error).splitlines()[0]}"
        return [Scored(as_item(subjects[0]), [errored(s.name, None, reason) for s in pack.stages])]


def _refusal(pack: Pack, item: Item) -> list[Result]:
    """The rows of an item that no scorer should be shown."""
    whole = item.session or item.trace
    assert whole
    if item.session and len(item.session.traces) > MAX_TRACES:
        return [errored(stage.name, None, _TOO_LONG) for stage in pack.stages]
    if not (whole.steps or item.span or _has_mapped_text(pack, item)):
        reason = _ONLY_PLAIN_SPANS
    elif pack.select.level == "session" and not item.session:
        reason = _NO_SESSION
    else:
        return []
    return [
        skipped(s.name, None, "optional" if s.optional else "evidence", reason) for s in pack.stages
    ]


def _has_mapped_text(pack: Pack, item: Item) -> bool:
    mapped = (pack.fields.input, item.input), (pack.fields.output, item.output)
    return any(key and text is not None for key, text in mapped)
