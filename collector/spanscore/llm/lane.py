"""What all calls to one model share: its pace, and what its failures have taught."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic

from spanscore.llm.calls import Misconfigured, ModelError, Unavailable
from spanscore.llm.redaction import Redactor
from spanscore.llm.routes import Route
from spanscore.trace.privacy import Privacy

LONGEST_PAUSE = 120.0  # in seconds, like the next two
MISCONFIGURED_FOR = 30.0
DOWN_FOR = 5.0
DOWN_AFTER = 3  # calls in a row that ended as Unavailable

# Calls that start together end together, and each then waits for litellm's work on all the others.
# So starts are kept apart, though never by so much that a slot would stand empty.
_LONGEST_GAP = 0.02


class Lane:
    def __init__(
        self, route: Route, slots: asyncio.Semaphore, concurrency: int, privacy: Privacy
    ) -> None:
        self.route = route
        self.redactor = Redactor([route.key], route.address, privacy)
        self.refused: set[str] = set()  # parameters that the model does not take
        # Without this bound, a retry would queue behind every call that has yet to start.
        self.admission = asyncio.Semaphore(2 * concurrency)
        self._concurrency = concurrency
        self._gap = _LONGEST_GAP
        self._slots = slots
        self._first_in_line = asyncio.Lock()
        self._next_start = 0.0
        self._unavailable_in_a_row = 0
        self._refusal: ModelError | None = None
        self._refusing_until = 0.0
        self._refusal_came = asyncio.Event()

    @property
    def down(self) -> bool:
        return self._unavailable_in_a_row >= DOWN_AFTER

    @asynccontextmanager
    async def slot(self, requests_per_minute: float | None) -> AsyncIterator[None]:
        """Leave to send one request. A model that has to wait keeps no slot from the others."""
        async with self._first_in_line:
            while True:
                await self._wait()
                await self._slots.acquire()
                if monotonic() >= max(self._next_start, self._refusing_until):
                    break
                self._slots.release()
            self.pause(max(self._gap, 60 / requests_per_minute if requests_per_minute else 0))
        try:
            yield
        finally:
            self._slots.release()

    def pause(self, seconds: float) -> None:
        self._next_start = max(self._next_start, monotonic() + seconds)

    def refuse(self, error: ModelError, seconds: float) -> None:
        """Fail every call with this error for a while, without a request."""
        if monotonic() + seconds > self._refusing_until:
            self._refusal, self._refusing_until = error, monotonic() + seconds
            self._refusal_came.set()

    def succeeded(self, seconds: float, without: set[str]) -> None:
        self._gap = min(self._gap, 0.8 * seconds / self._concurrency)
        self._unavailable_in_a_row = 0
        self.refused |= without

    def failed(self, error: ModelError) -> None:
        """A call has ended so, after its retries."""
        if isinstance(error, Misconfigured):
            self.refuse(error, MISCONFIGURED_FOR)
        elif isinstance(error, Unavailable):
            self._unavailable_in_a_row += 1
            if self.down:
                self.refuse(error, DOWN_FOR)
        else:
            self._unavailable_in_a_row = 0

    async def _wait(self) -> None:
        while True:
            if self._refusal and monotonic() < self._refusing_until:
                raise type(self._refusal)(*self._refusal.args)
            if (left := self._next_start - monotonic()) <= 0:
                return
            self._refusal_came.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._refusal_came.wait(), left)
