"""Whether the agent made up for the tool calls that failed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from spanscore import Item, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.batches import batches
from spanscore_scorers.patterns import is_of_type
from spanscore_scorers.wording import and_others, counted, quoted, shortened

if TYPE_CHECKING:
    from spanscore import ToolCall


@scorer(fast=True)
def recovers_from_errors(
    item: Item,
    *,
    fallbacks: Mapping[str, tuple[str, ...]] | None = None,
    exclude_tools: tuple[str, ...] = (),
    exclude_types: tuple[str, ...] = (),
) -> Score:
    """Each tool call that failed is followed by a successful call of that tool, or of a fallback.

    The arguments may differ, since mending them is the usual way to recover. A parallel call is
    not a later one, and an apology is no recovery. Any tool makes up for one that does not exist.
    """
    calls = [call for call in scope.tool_calls(item) if call.name not in exclude_tools]
    if not calls or scope.calls_gap(item):
        return Score.skip(scope.why_no_calls(item))
    worked: set[str | None] = set()  # from here on: the calls are read from the last
    may_have_worked: set[str | None] = set()
    failures, lasting, doubtful = 0, [], None
    for batch in reversed(batches(calls)):
        for call in reversed(batch):
            if call.error is False or is_of_type(call.span.error_type, exclude_types):
                continue
            failures += bool(call.error)
            stand_ins = (fallbacks or {}).get(call.name or "", ())
            if _is_made_up_for(call, stand_ins, worked):
                continue
            if call.error and not _is_made_up_for(call, stand_ins, may_have_worked):
                lasting.append(call)
            else:
                doubtful = doubtful or call
        worked.update(call.name for call in batch if call.error is False)
        may_have_worked.update(call.name for call in batch if call.error is None)

    if lasting:
        first, more = lasting[-1], and_others(len(lasting) - 1, "call")
        cause = first.span.error_message or first.result
        reason = f"{quoted(first.name)} failed{more}, and no later call made up for it"
        reason += f": {shortened(cause, 300)}" if cause else "."
        return Score(False, reason=reason, blame=first.span)
    if doubtful:
        return Score.skip(f"The telemetry does not show whether {quoted(doubtful.name)} worked.")
    if failures:
        return Score(True, reason=f"The agent recovered from {counted(failures, 'failed call')}.")
    return Score(True, reason="No tool call failed.")


def _is_made_up_for(call: ToolCall, stand_ins: Collection[str], later: set[str | None]) -> bool:
    if call.name in later or not later.isdisjoint(stand_ins):
        return True
    offered = call.requested_by.tools if call.requested_by else None
    was_invented = offered is not None and all(tool.name != call.name for tool in offered)
    return was_invented and not all(map(scope.gives_answer, later))
