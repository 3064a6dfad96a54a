"""What is asked of a model, what comes back, and what can go wrong."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from spanscore.errors import SpanscoreError
from spanscore.trace.privacy import Privacy

MOCK = "mock"


class ModelError(SpanscoreError):
    """This call failed, and would fail again. Others may work."""


class Unavailable(ModelError):
    """The model did not answer, even after retries. It may later."""


class Misconfigured(ModelError):
    """No call to this model can work: its key, its name or its address is wrong."""


class Capped(ModelError):
    """The call was not made, because it could pass a cap."""


@dataclass(frozen=True)
class Model:
    name: str  # as litellm spells it, such as openai/gpt-4o-mini; or `mock`
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60.0
    retries: int = 4
    requests_per_minute: float | None = None
    replies: tuple[tuple[str, str], ...] = ()  # for `mock`: text to look for, and the reply to give


@dataclass(frozen=True)
class Request:
    model: Model
    messages: Sequence[Mapping[str, str]]  # for an embedding, one message with the text
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    schema: Mapping[str, Any] | None = None  # the JSON Schema that the reply is to follow
    repeat: int = 0  # tells apart requests that are meant to get replies of their own
    embedding: bool = False

    @cached_property
    def key(self) -> str:
        """A digest of all that shapes the reply, but for the endpoint."""
        model = self.model.name, self.model.replies
        settings = self.temperature, self.max_tokens, self.seed, self.schema, self.repeat
        content = json.dumps([model, self.messages, settings, self.embedding])
        return hashlib.sha256(content.encode()).hexdigest()[:32]


class Reply(NamedTuple):
    text: str  # for an embedding, a JSON list of numbers
    model: str | None = None  # as the provider reported it
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Like the tokens, these are of the call that first got it, also when it comes from the cache.
    cost_usd: float | None = None
    latency_ms: float | None = None


class Purpose(NamedTuple):
    """The score that a call served."""

    run_id: str
    stage: str
    item_id: str
    trace_id: str | None = None
    span_id: str | None = None
    repeat: int = 0  # of the item


class Call(NamedTuple):
    """One attempt to get a reply, from a model or from the cache. It holds no key."""

    purpose: Purpose
    key: str
    model: str
    endpoint: str  # the address, without credentials; empty for the provider's own
    messages: Sequence[Mapping[str, str]]
    settings: Mapping[str, Any]  # temperature, max_tokens, seed, schema and repeat, where set
    reply: Reply | None
    error: str | None
    cached: bool
    cost_usd: float | None  # 0 if nothing was billed; None if the model has no known price
    started_ns: int
    latency_ms: float


class Ledger(Protocol):
    """Where replies and spending are kept. Any method may block, and any thread may call it."""

    def privacy(self) -> Privacy:
        """What no model may be sent."""

    def lookup(self, key: str, endpoint: str | None) -> Reply | None:
        """A stored reply from this endpoint, or with None from any."""

    def reserve(self, at_most_usd: float | None) -> None:
        """Set money aside for an attempt, or with None one unpriced call. Raises Capped."""

    def settle(self, at_most_usd: float | None, call: Call) -> None:
        """Record an attempt, and put its real cost in the place of what was reserved."""

    def note(self, call: Call) -> None:
        """Record a call for which nothing was reserved: a cached or a mock one."""
