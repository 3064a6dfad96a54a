"""Sending the standard load for long, at little cost, since the sender shares the machine."""

import asyncio
import itertools
import random
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import load
from harness import PATIENCE_SECONDS, Failure
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# SQL for the `key` of the request that a row's trace came in.
KEY = "right(trace_id, 8)"
MAX_CONNECTIONS = 512

_TIME = struct.Struct("<Q")
_ANSWER_SECONDS = 30
_IDLE_SECONDS = 2  # after which the server may be closing a connection


class Request(NamedTuple):
    body: bytes
    spans: int
    key: str = ""


class _Template:
    """A serialised request, and where its trace ids and times are in it."""

    def __init__(self, request: ExportTraceServiceRequest) -> None:
        self._body = request.SerializeToString()
        self._spans = 0
        self._ids: dict[bytes, list[int]] = {}
        self._times: dict[int, int] = {}
        at = 0
        for span in request.resource_spans[0].scope_spans[0].spans:
            self._spans += 1
            at = self._body.index(span.trace_id, at)
            self._ids.setdefault(span.trace_id, []).append(at)
            events = (event.time_unix_nano for event in span.events)
            for moment in (span.start_time_unix_nano, span.end_time_unix_nano, *events):
                at = self._body.index(_TIME.pack(moment), at) + _TIME.size
                self._times[at - _TIME.size] = moment

    def stamped(self, rng: random.Random, end_ns: int) -> Request:
        body, key = bytearray(self._body), rng.randbytes(4)
        for places in self._ids.values():
            trace_id = rng.randbytes(12) + key
            for at in places:
                body[at : at + 16] = trace_id
        shift = end_ns - max(self._times.values())
        for at, moment in self._times.items():
            _TIME.pack_into(body, at, moment + shift)
        return Request(bytes(body), self._spans, key.hex())


class Endless:
    """The standard load's first spans over and over, each time as new traces.

    There are more of them than a row group holds, so that they compress no better for it.
    """

    def __init__(self, batch: int = load.SPANS_PER_REQUEST, spans: int = 20_000) -> None:
        requests = load.generate_requests(spans, batch=batch)
        self._templates = itertools.cycle([_Template(request) for request in requests])
        self._rng = random.Random()  # not seeded, so that a store can be topped up
        self.batch = batch

    def requests(
        self, spans: int | None = None, clock: Callable[[], int] = time.time_ns
    ) -> Iterator[Request]:
        """Each ends at the time that `clock` gives when it is asked for."""
        for template in itertools.islice(self._templates, spans and spans // self.batch):
            yield template.stamped(self._rng, clock())


class Answer(NamedTuple):
    key: str
    spans: int
    status: str  # HTTP's, or what went wrong
    retry_after: float | None
    seconds: float
    at: float  # by time.monotonic

    @property
    def accepted(self) -> bool:
        return self.status == "200"

    @property
    def shed(self) -> bool:
        return self.status == "503" and self.retry_after is not None


def acknowledged(answers: Iterable[Answer]) -> int:
    return sum(answer.spans for answer in answers if answer.accepted)


def statuses(answers: Iterable[Answer]) -> str:
    counts = Counter(answer.status for answer in answers)
    return ", ".join(f"{status}: {count:,}" for status, count in counts.most_common())


class _Connection:
    """Just enough HTTP. A client library takes several times the CPU for a small request."""

    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._used = 0.0

    async def post(self, request: Request) -> Answer:
        started, retry_after = time.monotonic(), None
        if started - self._used > _IDLE_SECONDS:
            self.close()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                status, retry_after = await self._exchange(request.body)
        except (OSError, EOFError) as error:
            status = type(error).__name__
            self.close()
        self._used = now = time.monotonic()
        return Answer(request.key, request.spans, status, retry_after, now - started, now)

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
        self._streams = None

    async def _exchange(self, body: bytes) -> tuple[str, float | None]:
        address = self._address
        reader, writer = self._streams = self._streams or await asyncio.open_connection(
            address.hostname, address.port
        )
        head = (
            f"POST /v1/traces HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Content-Type: application/x-protobuf\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().splitlines()
        headers = dict(line.partition(": ")[::2] for line in lines)
        await reader.readexactly(int(headers["content-length"]))
        if headers.get("connection") == "close":
            self.close()
        pause = headers.get("retry-after")
        return first.split()[1], float(pause) if pause else None


def flood(url: str, requests: Iterable[Request], connections: int = 4) -> list[Answer]:
    """Each connection sends its next request once it has an answer, and repeats what is shed."""
    answers: list[Answer] = []
    pending, deadline = iter(requests), time.monotonic() + PATIENCE_SECONDS

    async def export() -> None:
        connection = _Connection(url)
        for request in pending:
            while True:
                if time.monotonic() > deadline:
                    raise Failure(f"sending took over {PATIENCE_SECONDS} s: {statuses(answers)}")
                answers.append(answer := await connection.post(request))
                if not answer.shed:
                    break
                await asyncio.sleep(answer.retry_after or 0)
        connection.close()

    async def export_all() -> None:
        await asyncio.gather(*(export() for _ in range(connections)))

    asyncio.run(export_all())
    return answers


@contextmanager
def offering(url: str, source: Endless, spans_per_second: float) -> Iterator[list[Answer]]:
    """Sends on schedule however slow the answers are, and repeats nothing. Gives a growing list."""
    answers: list[Answer] = []
    idle: list[_Connection] = []
    stop, room = threading.Event(), asyncio.Semaphore(MAX_CONNECTIONS)

    async def deliver(request: Request) -> None:
        connection = idle.pop() if idle else _Connection(url)
        answers.append(await connection.post(request))
        idle.append(connection)
        room.release()

    async def offer() -> None:
        due, requests = time.monotonic(), source.requests()
        async with asyncio.TaskGroup() as deliveries:
            while not stop.is_set():
                await room.acquire()
                deliveries.create_task(deliver(next(requests)))
                due += source.batch / spans_per_second
                await asyncio.sleep(max(0, due - time.monotonic()))
        for connection in idle:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(asyncio.run, offer())
        try:
            yield answers
        finally:
            stop.set()
            sending.result()
