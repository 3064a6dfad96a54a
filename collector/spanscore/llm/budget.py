"""What a call may cost, and caps on what all of them do."""

import json
import math
import threading
import time
from typing import NamedTuple

from spanscore.llm.calls import MOCK, Capped, Reply, Request
from spanscore.llm.routes import LOCAL, OLLAMA, route_of
from spanscore.trace.prices import list_price

# A priced model is held to this where no `max_tokens` is given: a cap needs a bound on each call.
DEFAULT_MAX_TOKENS = 4096

_LIKELY_OUTPUT_TOKENS = 200
_BYTES_A_TOKEN = 4
_TOKENS_AROUND_A_MESSAGE = 8
_TOKENS_AROUND_A_SCHEMA = 600  # some providers add instructions of their own


class Caps(NamedTuple):
    usd: float
    unpriced_calls: int


class Estimate(NamedTuple):
    input_tokens: int
    likely_usd: float | None  # None, like the next, if the model has no known price
    at_most_usd: float | None


class Budget:
    """Spending under caps, for any number of threads.

    `name` and `mend` make the message: "{name} of $10 is reached. {mend}"
    """

    def __init__(
        self, caps: Caps, spent_usd: float = 0.0, unpriced_calls: int = 0, *, name: str, mend: str
    ) -> None:
        self.caps = caps
        self.spent_usd = spent_usd
        self.unpriced_calls = unpriced_calls
        self._name = name
        self._mend = mend
        self._reserved: list[float | None] = []
        self._settled = threading.Condition()

    def reserve(self, at_most_usd: float | None) -> None:
        """Set money aside, or with None one unpriced call. Waits if others' reservations decide."""
        with self._settled:
            while not self._fits(at_most_usd, self._reserved):
                if not self._fits(at_most_usd, []):
                    raise Capped(self._refusal(at_most_usd))
                self._settled.wait()
            self._reserved.append(at_most_usd)

    def settle(self, at_most_usd: float | None, cost_usd: float | None) -> None:
        """Put the cost in the place of a reservation. Only a cost of None is an unpriced call."""
        with self._settled:
            self._reserved.remove(at_most_usd)
            if cost_usd is None:
                self.unpriced_calls += 1
            else:
                self.spent_usd += cost_usd
            self._settled.notify_all()

    def insist_on_room(self) -> None:
        """For a call whose cost is known only afterwards, when it is `charge`d. Raises Capped."""
        if self.spent_usd >= self.caps.usd:
            raise Capped(self._refusal(0.0))

    def charge(self, cost_usd: float) -> None:
        with self._settled:
            self.spent_usd += cost_usd

    def _fits(self, usd: float | None, reserved: list[float | None]) -> bool:
        if usd is None:
            return self.unpriced_calls + reserved.count(None) < self.caps.unpriced_calls
        return (
            usd == 0 or math.fsum(filter(None, [self.spent_usd, *reserved, usd])) <= self.caps.usd
        )

    def _refusal(self, usd: float | None) -> str:
        if usd is None:
            cap = f"{self.caps.unpriced_calls:,} calls to models with no known price"
            return f"{self._name} of {cap} is reached. {self._mend}"
        if usd > self.caps.usd > 0:
            problem = f"is less than the {_dollars(usd)} that one call may cost"
            return f"{self._name} of {_dollars(self.caps.usd)} {problem}. {self._mend}"
        return f"{self._name} of {_dollars(self.caps.usd)} is reached. {self._mend}"


def estimate(request: Request) -> Estimate:
    """From the size of the prompt and list prices. No token is shorter than a byte."""
    size = sum(_size(message["content"]) for message in request.messages)
    framing = _TOKENS_AROUND_A_MESSAGE * len(request.messages)
    size += _size(json.dumps(request.schema)) if request.schema else 0
    likely_input = math.ceil(size / _BYTES_A_TOKEN) + framing
    most_input = size + framing + (_TOKENS_AROUND_A_SCHEMA if request.schema else 0)
    most_output = 0 if request.embedding else request.max_tokens or DEFAULT_MAX_TOKENS
    return Estimate(
        likely_input,
        _price(request, likely_input, min(most_output, _LIKELY_OUTPUT_TOKENS)),
        _price(request, most_input, most_output),
    )


def cost(request: Request, reply: Reply) -> float | None:
    """By the tokens that the provider counted, or by size where it counted none."""
    written = 0 if request.embedding else math.ceil(_size(reply.text) / _BYTES_A_TOKEN)
    read = reply.input_tokens or estimate(request).input_tokens
    return _price(request, read, reply.output_tokens or written)


def _price(request: Request, read: int, written: int) -> float | None:
    route = route_of(request.model)
    if request.model.name == MOCK or route.provider == LOCAL:
        return 0.0
    if route.provider == OLLAMA:
        return None
    seller = route.provider or "openai"
    return list_price(route.name, seller, time.time_ns(), input_tokens=read, output_tokens=written)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _dollars(usd: float) -> str:
    return (
        f"${usd:,.2f}".removesuffix(".00") if usd >= 0.1 else f"${usd:.6f}".rstrip("0").rstrip(".")
    )
