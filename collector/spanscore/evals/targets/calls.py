"""One call to a target, and what the three kinds of target have in common."""

import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from spanscore.errors import SpanscoreError
from spanscore.evals.item import Item

if TYPE_CHECKING:
    from spanscore.evals.targets.inbox import Inbox

MAX_ANSWER_BYTES = 2_000_000
TOO_LONG = "The target's answer is over 2 MB. Have it give only the answer."


class Failed(SpanscoreError):
    """The target gave no answer to this item. It may to others."""


@dataclass(eq=False)
class Call:
    item: Item
    prompt: str | None = None
    trace_id: str = field(default_factory=lambda: secrets.token_hex(16))
    span_id: str = field(default_factory=lambda: secrets.token_hex(8))  # which is never exported
    started_ns: int = field(default_factory=time.time_ns)
    ended_ns: int | None = None
    last_words: str = ""  # of a target that was stopped

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-01"


class Line(NamedTuple):
    """The way to a target, for one call."""

    inbox: "Inbox"
    send: Callable[[Call], Awaitable[Any]]  # gives the answer, or raises Failed


class Caller(Protocol):
    """Making one raises SpanscoreError if no call could work. Its methods run on one loop."""

    no_spans: str  # the mend
    patience: float  # how many seconds after its answer a call's spans may still come

    def line(self) -> AbstractAsyncContextManager[Line]: ...
    async def open(self) -> None: ...
    async def close(self) -> None: ...
