"""Whether the agent made the calls that were expected of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import Field

from spanscore import Item, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.comparison import Comparison, Difference, Mode
from spanscore_scorers.expected_calls import Arguments, ExpectedCall, Name, wanted_calls
from spanscore_scorers.references import listed
from spanscore_scorers.values import is_redacted
from spanscore_scorers.wording import counted, sentence

Share = Annotated[float, Field(ge=0, le=1)]

_NO_REFERENCE = "There are no expected calls: set expected, or give the item expected_tools."
_NOT_CAPTURED = "It depends on names or arguments of tool calls that were not captured."
_AGREEMENT = {
    "strict": "the calls are the expected ones, in order",
    "in_order": "the expected calls were made, in order",
    "unordered": "the calls are the expected ones",
    "superset": "the expected calls were made",
    "subset": "no call was unexpected",
}


class _Demands(NamedTuple):
    mode: Mode | None
    min_precision: float | None
    min_recall: float | None

    def unmet(self, found: Comparison) -> Iterator[Difference]:
        if self.mode and (difference := found.difference(self.mode)):
            yield difference
        for name, share, least, example in (
            ("recall", found.recall, self.min_recall, found.first_missing),
            ("precision", found.precision, self.min_precision, found.first_extra),
        ):
            if least and share is not None and share < least and (first := example()):
                text = f"the {name} of {share:.3g} is below {least:g}: {first.text}"
                yield Difference(text, first.call)

    def stands_with_more_calls(self, found: Comparison, passed: bool) -> bool:
        allows_extra = self.mode in (None, "in_order", "superset")
        if passed:
            return allows_extra and not self.min_precision
        return not allows_extra and bool(found.extra)


@scorer(fast=True)
def trajectory(
    item: Item,
    *,
    expected: tuple[ExpectedCall | Name, ...] | None = None,
    mode: Mode | None = None,
    arguments: Arguments = "exact",
    min_precision: Share | None = None,
    min_recall: Share | None = None,
    exclude_tools: tuple[str, ...] = (),
    exclude_failed: bool = False,
) -> Score:
    """The tool calls match the expected ones: the config's, else the item's `expected_tools`.

    Repeats, failed calls, retries and sub-agents' calls count; `final_answer` and `final_result`
    count only if expected. Parallel calls may come in any order. The mode is `strict` unless a
    minimum is set. It skips wherever something that was not captured could turn the verdict.
    """
    if not scope.turns(item):
        return Score.skip(scope.NO_TRACE)
    if (reference := listed(item, "expected_tools") if expected is None else expected) is None:
        return Score.skip(_NO_REFERENCE)
    wanted = [one for one in wanted_calls(reference, arguments) if one.name not in exclude_tools]
    made = scope.tool_calls(item)
    answering = {call.name for call in made if scope.gives_answer(call.name)}
    left_out = {*exclude_tools, *answering.difference(one.name for one in wanted)}
    calls = [
        call for call in made if call.name not in left_out and not (exclude_failed and call.error)
    ]
    if mode is None and min_precision is None and min_recall is None:
        mode = "strict"
    demands = _Demands(mode, min_precision, min_recall)

    found = Comparison(wanted, calls, hopeful=False)
    fault = next(demands.unmet(found), None)
    if fault and any(
        c.name is None or c.arguments is None or is_redacted(c.arguments) for c in calls
    ):
        found = Comparison(wanted, calls, hopeful=True)
        if (fault := next(demands.unmet(found), None)) is None:
            return Score.skip(_NOT_CAPTURED)
    if (gap := scope.calls_gap(item)) and not demands.stands_with_more_calls(found, not fault):
        return Score.skip(gap)
    if not fault and min_precision and wanted and not calls:
        return Score.skip("There are no tool calls, and so no precision.")

    matched = len(wanted) - len(found.missing)
    tally = f"{counted(len(calls), 'call')} matched {matched:,} of the {len(wanted):,} expected"
    return Score(
        not fault,
        score=None if mode else found.f1,
        reason=sentence([fault.text if fault else _AGREEMENT[mode] if mode else tally]),
        blame=(fault.call.span if fault.call else scope.top_span(item)) if fault else None,
        details={
            "precision": found.precision,
            "recall": found.recall,
            "f1": found.f1,
            "missing": [one.name for one in found.missing],
            "extra": [call.name for call in found.extra],
        },
    )
