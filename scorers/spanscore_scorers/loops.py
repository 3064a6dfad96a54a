"""Whether the agent went round in circles."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from functools import lru_cache
from operator import eq
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field, PositiveInt

from spanscore import Item, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.values import frozen, is_redacted
from spanscore_scorers.wording import counted, quoted

if TYPE_CHECKING:
    from spanscore import ToolCall, Trace


class _Rules(NamedTuple):
    max_repeats: int
    max_cycle: int
    exclude_tools: tuple[str, ...]


class _Loop(NamedTuple):
    calls: Sequence[ToolCall]  # of all its rounds
    period: int
    allowed: int
    is_sure: bool = True  # or else arguments that were not captured may differ


@scorer(fast=True)
def no_loops(
    item: Item,
    *,
    max_repeats: PositiveInt = 2,
    max_cycle: Annotated[int, Field(ge=1, le=100)] = 8,
    exclude_tools: tuple[str, ...] = (),
) -> Score:
    """No tool call, and no cycle of calls, comes more than `max_repeats` times in a row.

    Calls are the same if their names and arguments are; results are not compared, so exclude a
    tool that polls. One retry after an error is always allowed. It skips if there are no tool
    calls, or if the names repeat and the arguments were not captured. The first call past the
    limit is blamed.
    """
    if not (calls := scope.tool_calls(item)):
        return Score.skip(scope.why_no_calls(item))
    rules = _Rules(max_repeats, max_cycle, tuple(exclude_tools))
    if item.span is None and len(calls) - len({call.name for call in calls}) < max_repeats:
        loop = None  # as in most traces, too few names come again
    elif item.trace and item.span and calls[-1].position - calls[0].position == len(calls) - 1:
        loop = _search_of(item.trace, rules).loop(calls[0].position, calls[-1].position + 1)
    else:
        loop = _Search(calls, rules).loop(0, len(calls))

    gap = scope.calls_gap(item)
    if gap and not (loop and _is_unbroken(loop)):
        return Score.skip(gap)
    if loop is None:
        return Score(True, reason=f"No loop in {counted(len(calls), 'tool call')}.")
    if not loop.is_sure:
        return Score.skip("Tool calls repeat, but their arguments were not captured.")
    return _failure(loop)


class _Search:
    """Looks for a loop in any stretch of a list of calls, comparing each pair only once."""

    def __init__(self, calls: Sequence[ToolCall], rules: _Rules) -> None:
        self._rules = rules
        self._places = [n for n, call in enumerate(calls) if call.name not in rules.exclude_tools]
        self._calls = [calls[place] for place in self._places]
        self._by_name = self._echoes([call.name for call in self._calls])
        self._by_arguments: tuple[list[bytes], list[bytes]] | None = None

    def loop(self, start: int, stop: int) -> _Loop | None:
        start, stop = bisect_left(self._places, start), bisect_left(self._places, stop)
        # Names alone clear most traces, with no need to read the arguments.
        if not self._first(self._by_name, start, stop):
            return None
        self._by_arguments = self._by_arguments or self._compare_arguments()
        surely, possibly = self._by_arguments
        if loop := self._first(surely, start, stop):
            return loop
        loop = self._first(possibly, start, stop)
        return loop and loop._replace(is_sure=False)

    def _compare_arguments(self) -> tuple[list[bytes], list[bytes]]:
        calls = self._calls
        sure = [
            (c.name, frozen(c.arguments)) if _is_known(c.arguments) else object() for c in calls
        ]
        unknown = {call.name for call in calls if not _is_known(call.arguments)}
        possible = [c.name if c.name in unknown else k for c, k in zip(calls, sure, strict=True)]
        return self._echoes(sure), self._echoes(possible)

    def _echoes(self, keys: Sequence[Hashable]) -> list[bytes]:
        """For each period from 1, a byte a call: 1 if it comes again that much later."""
        longest = min(self._rules.max_cycle, len(keys) // (self._rules.max_repeats + 1))
        return [bytes(map(eq, keys, keys[period:])) for period in range(1, longest + 1)]

    def _first(self, echoes: list[bytes], start: int, stop: int) -> _Loop | None:
        """The shortest cycle that repeats too often, at its first such place."""
        limit = self._rules.max_repeats
        for period, echo in enumerate(echoes, 1):
            end, last = start, max(0, stop - period)
            while (begin := echo.find(b"\1" * (period * limit), end, last)) >= 0:
                end = last if (breaks := echo.find(0, begin, last)) < 0 else breaks
                rounds = (end - begin) // period + 1
                retried = any(call.error for call in self._calls[begin : begin + period])
                allowed = max(limit, 2) if retried else limit
                if rounds > allowed:
                    return _Loop(self._calls[begin : begin + rounds * period], period, allowed)
        return None


def _is_known(arguments: object) -> bool:
    return arguments is not None and not is_redacted(arguments)


@lru_cache(maxsize=2)  # the spans of one trace are scored one after another
def _search_of(trace: Trace, rules: _Rules) -> _Search:
    return _Search(trace.tool_calls, rules)


def _is_unbroken(loop: _Loop) -> bool:
    """Whether whole replies in a row asked for it, which leaves no room for a missing call."""
    replies = [call.requested_by for call in loop.calls]
    if any(reply is None or reply.span.truncated for reply in replies):
        return False
    positions = {reply.position for reply in replies if reply}
    return max(positions) - min(positions) < len(positions)


def _failure(loop: _Loop) -> Score:
    cycle, rounds = loop.calls[: loop.period], len(loop.calls) // loop.period
    names = " → ".join(quoted(call.name or "unnamed") for call in cycle)
    what = f"{names} was called" if loop.period == 1 else f"The cycle {names} came"
    return Score(
        False,
        reason=f"{what} {rounds} times in a row with the same arguments.",
        blame=loop.calls[loop.allowed * loop.period].span,
        details={"cycle": [call.name for call in cycle], "repeats": rounds},
    )
