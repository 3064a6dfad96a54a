"""What a scorer is shown."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from spanscore.evals.result import Result
    from spanscore.trace.session import Session
    from spanscore.trace.span import Span
    from spanscore.trace.trace import Trace


class _Metadata(dict[str, Any]):
    """A key that is not there as written is also looked for in another case or spacing."""

    __slots__ = ()

    def _spelled(self, key: Any) -> Any:
        if super().__contains__(key) or not isinstance(key, str):
            return key
        return next((own for own in self if loosely(str(own)) == loosely(key)), key)

    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(self._spelled(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._spelled(key))

    def get(self, key: str, default: Any = None, /) -> Any:
        return super().get(self._spelled(key), default)


@lru_cache(4096)
def loosely(name: str) -> str:
    """What "Expected Output", "expected-output" and "expectedOutput" have in common."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


class TargetCall(NamedTuple):
    """What it took to get an item's output from the system under test. None means unknown."""

    prompt: str | None = None  # as it was resolved for this item
    prompt_source: str | None = None  # where that came from, in words
    duration_ms: float | None = None
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(slots=True, kw_only=True)
class Item:
    """One thing to score: a trace, a span of a trace, a session, or a row of a dataset.

    For a span, `input` and `output` are the span's own and `trace` is the trace around it. For a
    session they are its first question and last answer, and there is no `trace`. A gap says why
    the telemetry does not hold all of that text; with none, a missing output means that the agent
    gave none. All the stages of a pack see the same item, so a scorer must not change it.
    """

    id: str = ""
    input: str | None = None
    output: str | None = None
    expected_output: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    trace: Trace | None = None
    span: Span | None = None
    session: Session | None = None
    input_gap: str | None = None
    output_gap: str | None = None
    scores: Sequence[Result] = ()  # the earlier stages' rows, for a template that shows them
    repeat: int = 0  # which try at the item this is
    target_call: TargetCall | None = None

    def __post_init__(self) -> None:
        if self.metadata and type(self.metadata) is dict:
            self.metadata = _Metadata(self.metadata)

    @classmethod
    def of(cls, trace: Trace, span: Span | None = None) -> Item:
        """The item for a trace, or for one of its spans."""
        said = span or trace
        return cls(
            id=trace.trace_id if span is None else f"{trace.trace_id}:{span.span_id}",
            input=said.input,
            output=said.output,
            trace=trace,
            span=span,
            input_gap=said.input_gap,
            output_gap=said.output_gap,
        )


def item_of_session(session: Session) -> Item:
    turns = session.turns or session.traces
    return Item(
        id=session.session_id,
        input=turns[0].input,
        output=turns[-1].output,
        session=session,
        input_gap=turns[0].input_gap,
        output_gap=turns[-1].output_gap,
    )
