"""Customers who take turns at the support bot, and the faults that befall some of them."""

from collections import deque
from collections.abc import Iterator
from random import Random

from opentelemetry.trace import Tracer

from spanscore.demo.agent import Session, SupportBot
from spanscore.demo.script import Fault, Turn, conversation

FAULT_RATE = 0.2  # of the turns that use tools, which is one trace in seven
NEW_LOOP_RATE = 0.3
# Enough that one turn of a conversation is over before its next begins.
OPEN_CONVERSATIONS = 8


class Customers:
    """The same seed gives the same questions, faults and latencies.

    `faults` has an entry for each turn that uses tools, in place of a random one.
    """

    def __init__(
        self, tracer: Tracer, seed: int, faults: Iterator[Fault | None] | None = None
    ) -> None:
        self._random = Random(seed)
        self._faults = faults or self._random_faults()
        self._bot = SupportBot(tracer, self._random)
        self._waiting = deque(self._newcomer() for _ in range(OPEN_CONVERSATIONS))

    def ask(self, start_ns: int) -> None:
        """Make one trace, which starts at the given time."""
        session, (turn, *later) = self._waiting.popleft()
        self._waiting.append((session, later) if later else self._newcomer())
        self._bot.answer(session, turn, next(self._faults) if turn.calls else None, start_ns)

    def meet_a_worse_bot(self, tracer: Tracer) -> None:
        """From now on it has all its old faults, and often goes round in circles too."""
        self._bot = SupportBot(tracer, self._random)
        self._faults = (
            Fault.LOOP if self._random.random() < NEW_LOOP_RATE else fault for fault in self._faults
        )

    def _random_faults(self) -> Iterator[Fault | None]:
        while True:
            yield self._random.choice(list(Fault)) if self._random.random() < FAULT_RATE else None

    def _newcomer(self) -> tuple[Session, list[Turn]]:
        return Session(f"chat-{self._random.getrandbits(32):08x}"), conversation(self._random)
