"""Getting one reply from a real model: each attempt is paced, reserved, timed and recorded."""

import asyncio
import random
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Protocol

from spanscore.llm.books import Books, Entry
from spanscore.llm.budget import Estimate, cost
from spanscore.llm.calls import Misconfigured, ModelError, Purpose, Reply, Request, Unavailable
from spanscore.llm.failures import Failure, diagnose
from spanscore.llm.lane import LONGEST_PAUSE, Lane
from spanscore.llm.routes import Route

FIRST_BACK_OFF = 0.5  # in seconds; it doubles with each retry
_LONGEST_BACK_OFF = 20.0


class Backend(Protocol):
    route: Route

    async def send(self, request: Request, without: Set[str]) -> Reply:
        """Make one request, leaving out these parameters. Raises Failure."""


@dataclass
class Attempts:
    request: Request
    purpose: Purpose
    estimate: Estimate
    backend: Backend
    lane: Lane
    books: Books
    _without: set[str] = field(default_factory=set)
    _retries: int = 0

    async def reply(self) -> Reply:
        async with self.lane.admission:
            while not isinstance(outcome := await self._attempt(), Reply):
                await asyncio.sleep(outcome)
            return outcome

    async def _attempt(self) -> Reply | float:
        """The reply, or the seconds to wait before the next attempt."""
        entry = Entry(self.request, self.purpose, self.lane)
        at_most_usd = self.estimate.at_most_usd
        call = None
        try:
            async with self.lane.slot(self.request.model.requests_per_minute):
                await self.books.reserve(at_most_usd, entry)
                entry.start()
                try:
                    reply = await self._send()
                except Failure as failure:
                    error = self._diagnose(failure)
                    call = entry.ended(str(error), at_most_usd if failure.maybe_billed else 0.0)
                    # Decided in the slot, so that the next call to take it obeys the outcome.
                    if (wait := self._next_wait(failure, error)) is not None:
                        return wait
                except BaseException as stop:
                    why = str(stop) if isinstance(stop, ModelError) else "Stopped before the reply."
                    call = entry.ended(why, self.estimate.likely_usd)
                    raise
                else:
                    call = entry.ended(reply, cost(self.request, reply))
                    self.lane.succeeded(call.latency_ms / 1000, self._without)
                    return reply._replace(cost_usd=call.cost_usd, latency_ms=call.latency_ms)
                # Raised out here, so that it does not carry the failure and a key along.
                self.lane.failed(error)
                raise error
        finally:
            if call:
                await self.books.settle(at_most_usd, call)

    async def _send(self) -> Reply:
        seconds = self.request.model.timeout
        try:
            async with asyncio.timeout(seconds):
                reply = await self.backend.send(self.request, self._without | self.lane.refused)
        except TimeoutError:
            raise Failure(f"timed out after {seconds:g} s", maybe_billed=True) from None
        if self.request.embedding:  # numbers, which a pattern could match by chance
            return reply
        return reply._replace(text=self.lane.redactor.content(reply.text))

    def _diagnose(self, failure: Failure) -> ModelError:
        return diagnose(failure, self.backend.route, self.request.model.name, self.lane.redactor)

    def _next_wait(self, failure: Failure, error: ModelError) -> float | None:
        """The seconds until the next attempt, or None if there is to be none."""
        if failure.refused and not isinstance(error, Misconfigured):
            self._without |= failure.refused
            return 0.0
        if not isinstance(error, Unavailable):
            return None
        asked = failure.retry_after or 0.0
        if asked > LONGEST_PAUSE:
            error.args = (f"{error} It asks for a wait of {asked:,.0f} s.",)
            self.lane.refuse(error, LONGEST_PAUSE)
            return None
        self.lane.pause(asked)
        if self._retries >= self.request.model.retries or self.lane.down:
            return None
        longest = min(FIRST_BACK_OFF * 2.0 ** min(self._retries, 16), _LONGEST_BACK_OFF)
        self._retries += 1
        return random.uniform(longest / 2, longest)
