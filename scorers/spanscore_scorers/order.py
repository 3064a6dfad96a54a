"""Rules on which tool may be called when."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from spanscore import Item, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.batches import batches
from spanscore_scorers.expected_calls import Name
from spanscore_scorers.values import frozen, is_redacted
from spanscore_scorers.wording import and_others, counted, quoted

if TYPE_CHECKING:
    from spanscore import ToolCall

_UNKNOWN = object()


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: Name
    after: tuple[Name, ...] = ()
    not_after: tuple[Name, ...] = ()
    followed_by: tuple[Name, ...] = ()
    same: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if not (self.after or self.not_after or self.followed_by):
            raise ValueError("a rule needs after, not_after or followed_by")
        if self.tool in (*self.after, *self.followed_by) or set(self.after) & set(self.not_after):
            raise ValueError(f"no call to {quoted(self.tool)} could keep this rule")
        return self


class _Breach(NamedTuple):
    call: ToolCall
    text: str
    doubt: str | None  # why it may be none


@scorer(fast=True)
def tool_order(item: Item, *, rules: Annotated[tuple[Rule, ...], Field(min_length=1)]) -> Score:
    """Each call of a rule's `tool` comes `after`, `not_after` or is `followed_by` other tools.

    Only those other calls count that did not fail, and that agree on the arguments in `same`.
    Parallel calls have no sure order, so they keep no rule. It skips if no rule's tool was called.
    """
    calls, gap = scope.tool_calls(item), scope.calls_gap(item)
    tools = dict.fromkeys(rule.tool for rule in rules)
    if not calls:
        return Score.skip(scope.why_no_calls(item))
    if not (ruled := sum(call.name in tools for call in calls)):
        return Score.skip(gap or f"No rule applies, since there is no call to {quoted(*tools)}.")
    steps = batches(calls)
    breaches = [breach for rule in rules for breach in _breaches(rule, steps, gap)]
    if sure := [breach for breach in breaches if not breach.doubt]:
        first = min(sure, key=lambda breach: breach.call.span.start_ns)
        reason = f"{quoted(first.call.name)} {first.text}{and_others(len(sure) - 1, 'fault')}."
        return Score(False, reason=reason, blame=first.call.span)
    if doubt := breaches[0].doubt if breaches else gap:
        return Score.skip(doubt)
    return Score(True, reason=f"{counted(ruled, 'call')} kept the rules.")


def _breaches(rule: Rule, steps: list[list[ToolCall]], gap: str | None) -> Iterator[_Breach]:
    same = f" with the same {' and '.join(rule.same)}" if rule.same else ""
    unsure = f"It depends on the arguments {quoted(*rule.same)}, which were not captured."
    for others, order, when in (
        (rule.after, steps, "before it"),
        (rule.followed_by, steps[::-1], "after it"),
    ):
        for other in others:
            text = f"was called with no successful {quoted(other)}{same} {when}"
            for call, met in _meetings(rule, other, order, parallel=False):
                if not met:
                    yield _Breach(call, text, unsure if met is None else gap)
    for other in rule.not_after:
        text = f"was called after, or along with, {quoted(other)}{same}"
        for call, met in _meetings(rule, other, steps, parallel=True):
            if met is not False:
                yield _Breach(call, text, None if met else unsure)


def _meetings(
    rule: Rule, other: str, steps: Iterable[list[ToolCall]], *, parallel: bool
) -> Iterator[tuple[ToolCall, bool | None]]:
    """Each call of the rule's tool, and whether `other` came first; None if that is not known."""
    seen: set[Hashable] = set()
    for step in steps:
        done = [_key(call, rule.same) for call in step if call.name == other and not call.error]
        if parallel and other != rule.tool:
            seen.update(done)
        for call in step:
            if call.name == rule.tool:
                key = _key(call, rule.same)
                if key is _UNKNOWN or (key not in seen and _UNKNOWN in seen):
                    yield call, None if seen else False
                else:
                    yield call, key in seen
                if parallel and other == rule.tool and not call.error:
                    seen.add(key)
        seen.update(done)


def _key(call: ToolCall, names: tuple[str, ...]) -> Hashable:
    if not names:
        return ()
    if not isinstance(call.arguments, Mapping):
        return _UNKNOWN
    if not all(name in call.arguments for name in names):
        return call  # equal to no other
    values = [call.arguments[name] for name in names]
    return _UNKNOWN if is_redacted(values) else tuple(map(frozen, values))
