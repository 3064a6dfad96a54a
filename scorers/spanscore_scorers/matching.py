"""Pairing expected calls with actual ones, as many as can be: a maximum bipartite matching."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import TYPE_CHECKING

from spanscore_scorers.expected_calls import Wanted, or_empty
from spanscore_scorers.values import facts, frozen, is_redacted, may_be

if TYPE_CHECKING:
    from spanscore import ToolCall

_Index = defaultdict[Hashable, list["ToolCall"]]


class Matching:
    """Grows by one expected call at a time, moving earlier pairs where that makes room.

    With `hopeful`, a name or arguments that were not captured match any, as does what was redacted.
    """

    def __init__(self, calls: Sequence[ToolCall], *, hopeful: bool) -> None:
        self._index = _Candidates(calls, hopeful)
        self._untried: dict[Wanted, Iterator[ToolCall]] = {}
        self._stuck: set[Wanted] = set()  # a search that failed from here would fail again
        self.paired: dict[ToolCall, Wanted] = {}

    def add(self, wanted: Wanted) -> bool:
        """Search breadth first for a chain of swaps that ends at a free call."""
        if wanted in self._stuck:
            return False
        gives_up: dict[Wanted, tuple[ToolCall, Wanted] | None] = {}
        for holder in self._reachable(wanted, gives_up):
            if free := self._free_call(holder):
                swap: tuple[ToolCall, Wanted] | None = (free, holder)
                while swap:
                    call, taker = swap
                    self.paired[call] = taker
                    swap = gives_up[taker]
                return True
        self._stuck.update(gives_up)
        return False

    def _reachable(
        self, wanted: Wanted, gives_up: dict[Wanted, tuple[ToolCall, Wanted] | None]
    ) -> Iterator[Wanted]:
        """`wanted`, then those that hold a call it could take, and so on; noting who takes what."""
        gives_up[wanted] = None
        yield wanted
        queue = [wanted]
        for taker in queue:
            for call in self._index.of(taker):
                holder = self.paired[call]
                if holder not in gives_up and holder not in self._stuck:
                    gives_up[holder] = (call, taker)
                    queue.append(holder)
                    yield holder

    def _free_call(self, wanted: Wanted) -> ToolCall | None:
        # A call that is paired stays paired, so none needs a second look.
        if wanted not in self._untried:
            self._untried[wanted] = filterfalse(self.paired.__contains__, self._index.of(wanted))
        return next(self._untried[wanted], None)


class _Candidates:
    """The calls that an expected call accepts, looked up and not searched for."""

    def __init__(self, calls: Sequence[ToolCall], hopeful: bool) -> None:
        self._named: _Index = defaultdict(list)
        self._unknown: _Index = defaultdict(list)
        self._known = [call for call in calls if call.name and _shows_arguments(call)]
        self._partial: dict[Wanted, list[ToolCall]] = {}
        self._redacted: _Index = defaultdict(list)
        for call in calls:
            self._named[call.name].append(call)
            if hopeful and (call.name is None or call.arguments is None):
                self._unknown[call.name].append(call)
            elif hopeful and is_redacted(call.arguments):
                self._redacted[call.name].append(call)

    def of(self, wanted: Wanted) -> Iterator[ToolCall]:
        if wanted.match == "ignore":
            return chain(self._named[wanted.name], self._unknown[None])
        if is_redacted(wanted.arguments):
            sure = []
        elif wanted.match == "exact":
            sure = self._by_arguments[wanted.name, wanted.key]
        else:
            sure = self._holding(wanted)
        possible = (
            call
            for call in self._redacted[wanted.name]
            if may_be(wanted.arguments, call.arguments, partial=wanted.match == "partial")
        )
        return chain(sure, possible, self._unknown[wanted.name], self._unknown[None])

    def _holding(self, wanted: Wanted) -> list[ToolCall]:
        if wanted not in self._partial:
            holders = (self._by_fact[wanted.name, fact] for fact in facts(wanted.arguments))
            fewest, *others = sorted(holders, key=len)
            self._partial[wanted] = [call for call in fewest if all(call in o for o in others)]
        return self._partial[wanted]

    @cached_property
    def _by_arguments(self) -> _Index:
        index: _Index = defaultdict(list)
        for call in self._known:
            index[call.name, frozen(or_empty(call.arguments))].append(call)
        return index

    @cached_property
    def _by_fact(self) -> defaultdict[Hashable, dict[ToolCall, None]]:
        index: defaultdict[Hashable, dict[ToolCall, None]] = defaultdict(dict)
        for call in self._known:
            for fact in facts(or_empty(call.arguments)):
                index[call.name, fact][call] = None
        return index


def _shows_arguments(call: ToolCall) -> bool:
    """A call with a result and no arguments is taken for one that needed none."""
    return call.arguments is not None or (call.result is not None and not call.span.truncated)
