"""Keeping in touch with a Dask scheduler, and seeing tasks through while the cluster changes."""

import asyncio
import logging
import time
import warnings
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from spanscore.errors import SpanscoreError
from spanscore.evals.loops import start_on
from spanscore.evals.supervision.process import Fault, Stopped

log = logging.getLogger(__name__)

T = TypeVar("T")

_CONNECT_SECONDS = 4.0
_SILENT_SECONDS = 30.0  # a busy scheduler can be slow to answer
_WORKERLESS_SECONDS = 60.0
_LOOK_SECONDS = 1.0
_POLL_SECONDS = 0.1


class Cluster:
    def __init__(self, address: str, *, patient: bool) -> None:
        for name in ("distributed", "distributed.client"):  # a lost connection needs no traceback
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        self.address, self._patient = address, patient
        self.threads = 0  # of all its workers
        self.refusals: dict[str, str] = {}  # why workers cannot score, by whom they refuse
        self._client: Client | None = None
        self._outage: str | None = None
        self._given_up: str | None = None
        self._version, self._closing = version("spanscore"), asyncio.Event()
        self._watching = self.start(self._watch())

    def warnings(self) -> list[str]:
        return [self._outage] if self._outage else list(set(self.refusals.copy().values()))

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return start_on("cluster", work)

    def wait_for_workers(self) -> None:
        self._result(self.start(self.client()), lambda: False)

    def call(self, order: bytes, task: bytes, stopping: Callable[[], bool]) -> bytes:
        """What `hosting.attempt` returns on a worker. Raises Fault, and Stopped once `stopping`."""
        return self._result(self.start(self._call(order, task)), stopping)

    async def client(self) -> Client:
        """Once there is one with a worker."""
        while not (self._client and self._client.status == "running" and self.threads):
            await asyncio.sleep(_POLL_SECONDS)
        return self._client

    def close(self) -> None:
        async def say_so() -> None:
            self._closing.set()

        self.start(say_so())
        wait([self._watching], _CONNECT_SECONDS if self._client else 0)
        self._watching.cancel()

    def _result(self, future: Future[T], stopping: Callable[[], bool]) -> T:
        try:
            while not wait([future], _POLL_SECONDS).done:
                if stopping():
                    raise Stopped
                if self._given_up:
                    raise SpanscoreError(self._given_up)
            return future.result()
        finally:
            future.cancel()

    async def _call(self, order: bytes, task: bytes) -> bytes:
        while True:
            client = await self.client()
            future = client.submit(_entry(), self._version, order, task, pure=False)
            try:
                answer: bytes | str = await future
            except KilledWorker:
                raise Fault("ended one worker after another", None) from None
            except Exception as error:
                if client.status == "running" and not isinstance(error, CancelledError | OSError):
                    raise
                await asyncio.sleep(_LOOK_SECONDS)  # the task was lost with the connection
                continue
            finally:
                future.release()  # which also stops one that is under way
            if isinstance(answer, str):
                raise SpanscoreError(answer)
            return answer

    async def _watch(self) -> None:
        while not (self._closing.is_set() or self._given_up):
            try:
                async with Client(
                    self.address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
                ) as client:
                    await self._follow(client)
            except Exception as error:
                cause = "does not answer" if isinstance(error, OSError) else f"failed ({error})"
                self._note(f"The Dask scheduler at {self.address} {cause}.", waited_out=True)
                await self._pause()

    async def _follow(self, client: Client) -> None:
        """Until it is time to close. Raises OSError once its scheduler is gone, or is a new one."""
        own, worked_at = client.scheduler_info()["id"], time.monotonic()
        try:
            while not (self._closing.is_set() or self._given_up):
                if not (client.scheduler and client.status == "running"):
                    raise ConnectionError
                said = await asyncio.wait_for(
                    client.scheduler.identity(n_workers=0), _SILENT_SECONDS
                )
                if said["id"] != own:
                    raise ConnectionError
                self._client, self.threads = client, said["total_threads"]
                worked_at = time.monotonic() if self.threads else worked_at
                self._note(
                    None if self.threads else f"The Dask cluster at {self.address} has no worker.",
                    waited_out=time.monotonic() > worked_at + _WORKERLESS_SECONDS,
                )
                await self._pause()
        finally:
            self._client, self.threads = None, 0

    def _note(self, problem: str | None, *, waited_out: bool) -> None:
        if problem and waited_out and not self._patient:
            self._given_up = f"{problem} See to that, or leave out --cluster."
            return
        outage = problem and f"{problem} Traces wait to be scored."
        if outage != self._outage:
            log.warning("%s", outage or "The Dask cluster is at work, on the traces that waited.")
        self._outage = outage

    async def _pause(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), _LOOK_SECONDS)


def _entry() -> Callable[[str, bytes, bytes], bytes | str]:
    """A local function is sent as its code, so it can speak up where spanscore is missing."""

    def spanscore(wanted: str, order: bytes, task: bytes) -> bytes | str:
        from importlib import metadata

        from distributed import get_worker

        try:
            found = f"spanscore {metadata.version('spanscore')}"
        except metadata.PackageNotFoundError:
            found = "no spanscore"
        if found != f"spanscore {wanted}":
            return (
                f"The Dask worker at {get_worker().address} has {found}. Install spanscore "
                f"{wanted} on every worker, with the extra `cluster`."
            )
        from spanscore.evals.cluster.hosting import attempt

        return attempt(order, task)

    return spanscore
