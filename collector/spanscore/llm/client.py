"""The way to every model: the cache first, then one call for all who ask the same."""

import asyncio
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic, sleep

from spanscore.llm.attempts import Attempts, Backend
from spanscore.llm.books import Books, Entry, to_the_end
from spanscore.llm.budget import Estimate, estimate
from spanscore.llm.calls import (
    MOCK,
    Ledger,
    Misconfigured,
    Model,
    ModelError,
    Purpose,
    Reply,
    Request,
)
from spanscore.llm.known_providers import KNOWN
from spanscore.llm.lane import MISCONFIGURED_FOR, Lane
from spanscore.llm.mock import scripted
from spanscore.llm.routes import LOCAL, Route, route_of

_CLOSING_SECONDS = 5.0


@dataclass
class _Flight:
    task: asyncio.Task[Reply]
    waiting: int = 0


class Client:
    """`ask` belongs to one event loop. The rest may be used from any thread."""

    def __init__(self, ledger: Ledger, *, concurrency: int = 8, offline: bool = False) -> None:
        self._offline = offline
        self._concurrency = concurrency
        self._books = Books(ledger, concurrency)
        self._privacy = ledger.privacy()
        self._slots = asyncio.Semaphore(concurrency)
        self._lanes: dict[Route, Lane] = {}
        self._flights: dict[tuple[str, Route], _Flight] = {}
        self._backends: dict[Route, Backend] = {}
        self._unloadable: dict[Route, tuple[str, float]] = {}  # why, and until when
        self._loading = threading.Lock()
        self._asking = 0

    @property
    def busy(self) -> bool:
        return self._asking > 0

    def prepare(self, models: Iterable[Model]) -> None:
        """Load what these models need, which takes seconds. Raises Misconfigured."""
        for model in models:
            if model.name != MOCK and not self._offline:
                self._load(Request(model, []), route_of(model))

    async def ask(self, request: Request, purpose: Purpose) -> Reply:
        request = self._redacted(request)
        self._asking += 1
        try:
            if request.model.name != MOCK:
                return await self._share(request, purpose, self._lane(route_of(request.model)))
            entry = Entry(request, purpose, self._lane(Route(MOCK, MOCK, None, None)))
            reply = scripted(request)
            await self._books.note(entry.ended(reply, 0.0))
            return reply
        finally:
            self._asking -= 1

    def close(self) -> None:
        """Wait for the ledger's last writes. Call it once every `ask` has ended or is cancelled."""
        deadline = monotonic() + _CLOSING_SECONDS
        while self.busy and monotonic() < deadline:
            sleep(0.01)
        self._books.close()

    def _redacted(self, request: Request) -> Request:
        if not self._privacy.redacts:
            return request
        redact = self._privacy.redact
        messages = [{**one, "content": redact(one["content"])} for one in request.messages]
        return replace(request, messages=messages)

    def _lane(self, route: Route) -> Lane:
        if route not in self._lanes:
            self._lanes[route] = Lane(route, self._slots, self._concurrency, self._privacy)
        return self._lanes[route]

    async def _share(self, request: Request, purpose: Purpose, lane: Lane) -> Reply:
        """A flight spans the look-up and the settlement, so no twin slips in between the two."""
        identity = request.key, lane.route
        entry = Entry(request, purpose, lane)
        if first := identity not in self._flights:
            task = asyncio.create_task(self._answer(request, purpose, lane))
            self._flights[identity] = _Flight(task)
        flight = self._flights[identity]
        flight.waiting += 1
        try:
            reply = await asyncio.shield(flight.task)
        finally:
            flight.waiting -= 1
            if not flight.waiting:
                del self._flights[identity]
                if flight.task.cancel():
                    with suppress(ModelError):
                        await to_the_end(flight.task)
        if not first:
            await self._books.note(entry.ended(reply, 0.0, cached=True))
        return reply

    async def _answer(self, request: Request, purpose: Purpose, lane: Lane) -> Reply:
        entry = Entry(request, purpose, lane)
        endpoint = None if self._offline else lane.route.endpoint
        if (reply := await self._books.lookup(request.key, endpoint)) is not None:
            if not request.embedding:  # it may be older than a rule
                reply = reply._replace(text=self._privacy.redact(reply.text))
            await self._books.note(entry.ended(reply, 0.0, cached=True))
            return reply
        if self._offline:
            raise ModelError(
                f"The cache has no reply from {request.model.name} to this prompt, and the run is "
                "offline. Run once without --offline."
            )
        backend, price = await asyncio.to_thread(self._load, request, lane.route)
        return await Attempts(request, purpose, price, backend, lane, self._books).reply()

    def _load(self, request: Request, route: Route) -> tuple[Backend, Estimate]:
        """Slow the first time: litellm, a local model and the price table take seconds each."""
        with self._loading:
            problem, until = self._unloadable.get(route, ("", 0.0))
            if monotonic() < until:
                raise Misconfigured(problem)
            if route not in self._backends:
                try:
                    self._backends[route] = _backend(route)
                except Misconfigured as error:
                    self._unloadable[route] = str(error), monotonic() + MISCONFIGURED_FOR
                    raise
            return self._backends[route], estimate(request)


def check_names(models: Iterable[Model]) -> None:
    """Raises Misconfigured if one has no provider. It needs no key, and seldom litellm."""
    for route in (route_of(model) for model in models if model.name != MOCK):
        if route.provider not in (*KNOWN, LOCAL) or not route.name:
            from spanscore.llm.provider import with_provider

            with_provider(route)


def _backend(route: Route) -> Backend:
    if route.provider == LOCAL:
        from spanscore.llm.local import LocalEmbedder

        return LocalEmbedder(route)
    from spanscore.llm.provider import Provider

    return Provider(route)
