"""The one path behind HTTP and gRPC: admit, decode, commit, and only then acknowledge."""

import asyncio
import io
import logging
import threading
from collections.abc import AsyncIterable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import cast

from google.protobuf.message import Message
from prometheus_client import CollectorRegistry

from spanscore.errors import DataError, StoreError
from spanscore.otlp.compression import decompress
from spanscore.otlp.decoded import Decoded
from spanscore.otlp.from_json import decode_json
from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.limits import (
    MAX_BODY_SECONDS,
    MAX_DECODED_BYTES,
    MAX_QUEUED_BYTES,
    MAX_REQUEST_BYTES,
)
from spanscore.otlp.refusals import Cause, Refusal, too_large
from spanscore.otlp.signals import Signal
from spanscore.otlp.tally import Rejection, Tally
from spanscore.trace.records import Batch

__all__ = ["Intake", "Rejection"]

logger = logging.getLogger(__name__)

_HUGE_BYTES = 4 << 20


class Intake:
    """`commit` must not block. Its future is never cancelled, and may fail with StoreError."""

    def __init__(
        self,
        commit: Callable[[Batch], Future[None]],
        *,
        registry: CollectorRegistry,
        prepare: Callable[[Batch], Batch] = lambda batch: batch,
        max_queued_bytes: int = MAX_QUEUED_BYTES,
        max_body_seconds: float = MAX_BODY_SECONDS,
    ) -> None:
        self.tally = Tally(registry)
        self._commit, self._prepare = commit, prepare
        self._queue = _Queue(max_queued_bytes)
        self._max_body_seconds = max_body_seconds
        # Two, so that a small request can pass a huge one. Small ones take turns, since two at
        # once would only fight for the GIL, and keep it from the writer.
        self._decoders = ThreadPoolExecutor(2, thread_name_prefix="decode")
        self._turn = threading.Lock()
        self._storing: set[asyncio.Task[Decoded]] = set()

    @property
    def queued_bytes(self) -> int:
        return self._queue.size

    def rejections(self) -> list[Rejection]:
        """Why records and requests were turned away since the start, the latest first."""
        return self.tally.rejections()

    async def accept(
        self,
        signal: Signal,
        chunks: AsyncIterable[bytes],
        *,
        is_json: bool = False,
        compression: str | None = None,
    ) -> Message:
        """Return the reply to a request once its records are durable, or raise a Refusal."""
        request = _Request(self._queue, signal, is_json, compression)
        try:
            await request.read(chunks, self._max_body_seconds)
        except BaseException:
            request.leave_queue()
            raise
        # The work goes on, and holds its place in the queue, even if the sender hangs up.
        task = asyncio.create_task(self._store(request))
        self._storing.add(task)
        task.add_done_callback(self._storing.discard)
        decoded = await asyncio.shield(task)
        return _reply(signal, decoded)

    async def _store(self, request: "_Request") -> Decoded:
        try:
            decoded = await asyncio.wrap_future(self._decoders.submit(self._decode, request))
            if decoded.batch:
                await asyncio.shield(asyncio.wrap_future(self._commit(decoded.batch)))
        except DataError as error:
            raise Refusal(Cause.UNREADABLE, str(error)) from None
        except StoreError as error:
            raise Refusal(Cause.STORE_FAILED, str(error)) from None
        except Refusal:
            raise
        except Exception as error:
            logger.exception("A request could not be stored")
            raise Refusal(Cause.INTERNAL, "spanscore has a fault; its log says more") from error
        finally:
            request.leave_queue()
        self.tally.accepted(decoded)
        return decoded

    def _decode(self, request: "_Request") -> Decoded:
        is_huge = request.unpack() > _HUGE_BYTES
        with nullcontext() if is_huge else self._turn:
            decoded = request.decode()
            decoded.batch = self._prepare(decoded.batch)
        return decoded


def _reply(signal: Signal, decoded: Decoded) -> Message:
    reply = signal.response()
    if decoded.rejected:
        setattr(reply.partial_success, signal.rejected_field, decoded.rejected.total())
        reply.partial_success.error_message = "; ".join(decoded.problems())
    return cast(Message, reply)


class _Queue:
    """The bytes of all requests that are being read, decoded or committed."""

    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._capacity = capacity
        self._lock = threading.Lock()

    def grow(self, held: int, more: int) -> None:
        """A request that has the queue to itself is never refused: a retry would not help."""
        with self._lock:
            if self.size > held and self.size + more > self._capacity:
                raise Refusal(Cause.OVERLOADED, "the queue is full; try again shortly")
            self.size += more

    def shrink(self, by: int) -> None:
        with self._lock:
            self.size -= by


class _Request:
    """One request, which takes its share of the queue as its size becomes known."""

    def __init__(
        self, queue: _Queue, signal: Signal, is_json: bool, compression: str | None
    ) -> None:
        self._queue = queue
        self._signal = signal
        self._is_json = is_json
        self._compression = compression
        self._body = io.BytesIO()
        self._held = 0

    async def read(self, chunks: AsyncIterable[bytes], seconds: float) -> None:
        self._hold(0)
        try:
            async with asyncio.timeout(seconds):
                async for chunk in chunks:
                    self._append(chunk, "as sent")
        except TimeoutError:
            raise Refusal(Cause.STALLED, f"the body did not arrive in {seconds:g} s") from None

    def unpack(self) -> int:
        """Returns the size that it then has."""
        if self._compression:
            for piece in decompress(self._take_body(), self._compression):
                self._append(piece, "after decompression")
        return self._body.tell()

    def decode(self) -> Decoded:
        decoded = Decoded(reserve=self._hold)
        if self._is_json:
            return decode_json(self._take_body() or b"{}", decoded)
        return decode_protobuf(self._signal, self._take_body(), decoded)

    def leave_queue(self) -> None:
        self._queue.shrink(self._held)
        self._held = 0
        self._body.close()

    def _append(self, piece: bytes, when: str) -> None:
        if self._body.tell() + len(piece) > MAX_REQUEST_BYTES:
            raise too_large(MAX_REQUEST_BYTES, when)
        self._hold(len(piece))
        self._body.write(piece)

    def _take_body(self) -> bytes:
        body, self._body = self._body.getvalue(), io.BytesIO()
        return body

    def _hold(self, size: int) -> None:
        if self._held + size > MAX_DECODED_BYTES:
            raise too_large(MAX_DECODED_BYTES, "once each record has its resource and scope")
        self._queue.grow(self._held, size)
        self._held += size
