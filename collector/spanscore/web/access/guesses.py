"""How often one address may type a wrong token."""

import math
import time
from collections.abc import Callable

FREE_GUESSES = 5
SECONDS_A_GUESS = 10

_MOST_ADDRESSES = 10_000


class Guesses:
    """Each wrong one adds to a debt of time, which may run to that of the free ones."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._paid_off: dict[str, float] = {}  # the address that guessed last comes last

    def seconds_to_wait(self, address: str) -> int:
        debt = self._paid_off.get(address, -math.inf) - self._clock()
        return math.ceil(max(0, debt - (FREE_GUESSES - 1) * SECONDS_A_GUESS))

    def note_wrong(self, address: str) -> None:
        since = max(self._paid_off.pop(address, -math.inf), self._clock())
        self._paid_off[address] = since + SECONDS_A_GUESS
        if len(self._paid_off) > _MOST_ADDRESSES:
            del self._paid_off[next(iter(self._paid_off))]
