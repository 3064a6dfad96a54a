"""How the calls that were made differ from those that were expected."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from spanscore_scorers.batches import batches
from spanscore_scorers.expected_calls import Wanted, or_empty
from spanscore_scorers.matching import Matching
from spanscore_scorers.values import differences
from spanscore_scorers.wording import and_others, counted, quoted, shortened, shown

if TYPE_CHECKING:
    from spanscore import ToolCall

Mode = Literal["strict", "in_order", "unordered", "superset", "subset"]


class Difference(NamedTuple):
    text: str
    call: ToolCall | None = None  # the one at fault


class Comparison:
    """`missing` and `extra` are what is left of each side once as many as can be are paired."""

    def __init__(self, wanted: list[Wanted], calls: Sequence[ToolCall], *, hopeful: bool) -> None:
        self._wanted, self._calls, self._hopeful = wanted, calls, hopeful
        matching = Matching(calls, hopeful=hopeful)
        self.missing = [one for one in wanted if not matching.add(one)]
        self.extra = [call for call in calls if call not in matching.paired]
        matched = len(matching.paired)
        self.precision = matched / len(calls) if calls else None
        self.recall = matched / len(wanted) if wanted else None
        self.f1 = 2 * matched / (len(calls) + len(wanted)) if calls or wanted else 1.0

    def difference(self, mode: Mode) -> Difference | None:
        match mode:
            case "strict":
                return self._first_out_of_place
            case "in_order":
                return self.first_missing() or self._first_out_of_order()
            case "unordered":
                return self.first_missing() or self.first_extra()
            case "superset":
                return self.first_missing()
            case "subset":
                return self.first_extra()

    def first_missing(self) -> Difference | None:
        if not self.missing:
            return None
        wanted, more = self.missing[0], and_others(len(self.missing) - 1, "missing call")
        if near := _nearest([wanted], self.extra):
            return Difference(near.text + more, near.call)
        if made := sum(call.name == wanted.name for call in self._calls):
            times = counted(self._wanted.count(wanted), "time")
            text = f"expected {_called(wanted)} {times}, and {counted(made, 'call')} of that tool"
            return Difference(f"{text} did not cover it{more}")
        return Difference(f"{_called(wanted)} was never called{more}")

    def first_extra(self) -> Difference | None:
        if not self.extra:
            return None
        call, more = self.extra[0], and_others(len(self.extra) - 1, "extra call")
        if near := _nearest(self.missing, [call]):
            return Difference(near.text + more, call)
        again = " again" if any(wanted.name == call.name for wanted in self._wanted) else ""
        place = f"at call {self._calls.index(call) + 1}"
        return Difference(f"{quoted(call.name)} was not expected{again}, {place}{more}", call)

    @cached_property
    def _batches(self) -> list[list[ToolCall]]:
        return batches(self._calls)

    def _fit(self, batch: list[ToolCall], done: int) -> Matching:
        """As many of the next expected calls as a batch can be, with none left out."""
        matching = Matching(batch, hopeful=self._hopeful)
        for wanted in self._wanted[done : done + len(batch)]:
            if not matching.add(wanted):
                break
        return matching

    @cached_property
    def _first_out_of_place(self) -> Difference | None:
        done = 0
        for batch in self._batches:
            paired = self._fit(batch, done).paired
            done += len(paired)
            if left := [call for call in batch if call not in paired]:
                place = f"at call {done + 1}"
                if done == len(self._wanted):
                    text = f"{place}, expected no more calls and got {quoted(left[0].name)}"
                    return Difference(text, left[0])
                if near := _nearest([self._wanted[done]], left):
                    return Difference(f"{place}, {near.text}", near.call)
                text = f"expected {_called(self._wanted[done])} and got {quoted(left[0].name)}"
                return Difference(f"{place}, {text}", left[0])
        if done < len(self._wanted):
            text = f"expected {_called(self._wanted[done])} and got no call"
            return Difference(f"at call {done + 1}, {text}")
        return None

    def _first_out_of_order(self) -> Difference | None:
        # Taking all that each batch can give never harms a later one, so this is optimal.
        done = 0
        for batch in self._batches:
            done += len(self._fit(batch, done).paired)
        if done == len(self._wanted) or (first := self._first_out_of_place) is None:
            return None
        late, before = _called(self._wanted[done]), _called(self._wanted[done - 1])
        return Difference(f"{late} was not called after {before}: {first.text}", first.call)


def _nearest(expected: Sequence[Wanted], calls: Sequence[ToolCall]) -> Difference | None:
    """Among calls of the right tool, the one whose arguments are least wrong."""
    misses = [
        (found, call)
        for wanted in expected
        for call in calls
        if call.name == wanted.name and (found := _wrong_arguments(wanted, call))
    ]
    if not misses:
        return None
    found, call = min(misses, key=lambda miss: len(miss[0]))
    return Difference(
        f"in the call to {quoted(call.name)}, {shortened('; '.join(found), 300)}", call
    )


def _wrong_arguments(wanted: Wanted, call: ToolCall) -> list[str]:
    if wanted.match == "ignore" or call.arguments is None:
        return []
    partial = wanted.match == "partial"
    return list(differences(wanted.arguments, or_empty(call.arguments), partial=partial))


def _called(wanted: Wanted) -> str:
    arguments = "" if wanted.match == "ignore" else f" with {shown(wanted.arguments)}"
    return quoted(wanted.name) + arguments
