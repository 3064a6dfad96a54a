"""Limits on HTTP connections: how many there are, and how slowly one may send or read.

Each has a time by which it must have got further. One look a second at them all costs far less
than a timer for each request.
"""

import asyncio
import math
import socket
import time
from collections.abc import Iterable
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from spanscore.otlp.connection_limits import MAX_CONNECTIONS, PATIENCE_SECONDS
from spanscore.otlp.http import CUT_OFF, refusal_response
from spanscore.otlp.refusals import Cause, Refusal

MAX_HEADER_BYTES = 64 << 10
MIN_BYTES_A_SECOND = 4 << 10
# Longer than exporters keep an idle connection, so that none writes to one that is closing.
KEEP_ALIVE_SECONDS = 120

_UNREAD_SECONDS = 60
_SPARE_SOCKETS = 200  # for those that are shaking hands, being refused or being closed
_SLOW_BODY = f"the body stopped, or came at under {MIN_BYTES_A_SECOND >> 10} KiB a second"


class Listener(socket.socket):
    """Bounds the sockets that a `Connection` cannot: those in a TLS handshake."""

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._accepted: list[socket.socket] = []

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        if len(self._accepted) >= MAX_CONNECTIONS + _SPARE_SOCKETS:
            self._accepted = [one for one in self._accepted if one.fileno() >= 0]
        if len(self._accepted) >= MAX_CONNECTIONS + _SPARE_SOCKETS:
            accepted.close()
            raise BlockingIOError
        self._accepted.append(accepted)
        return accepted, address


class Connection(HttpToolsProtocol):
    _due = math.inf
    _heard_at = 0.0
    _in_head = _in_body = False
    _framing_bytes = 0  # since the last of a body: headers, or the trailers of a chunked one
    _unread = 0, 0.0  # how much of the answer waits to be sent, and since when

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._heard_at = time.monotonic()
        self._due = self._heard_at + PATIENCE_SECONDS
        if len(self.connections) > MAX_CONNECTIONS:
            self._make_room()

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        self._due = min(self._due, self._heard_at + PATIENCE_SECONDS)
        self._framing_bytes += len(data)
        super().data_received(data)
        if self._framing_bytes > MAX_HEADER_BYTES:
            self._refuse(_plain(f"the headers are over {MAX_HEADER_BYTES >> 10} KiB", 431))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head, self._due = True, min(self._due, self._heard_at + PATIENCE_SECONDS)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._in_head, self._in_body, self._framing_bytes = False, True, 0
        self._due = self._heard_at + PATIENCE_SECONDS

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._framing_bytes = 0
        if not self.cycle.response_started:  # the rest of a refused one earns no more time
            earned = self._due + len(body) / MIN_BYTES_A_SECOND
            self._due = min(earned, self._heard_at + PATIENCE_SECONDS)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._in_body, self._framing_bytes = False, 0
        self._due = self._heard_at + KEEP_ALIVE_SECONDS

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if not (self._in_head or self._in_body):
            self._due = time.monotonic() + KEEP_ALIVE_SECONDS

    def hold_to_limits(self, now: float) -> None:
        if (unread := self.transport.get_write_buffer_size()) != self._unread[0]:
            self._unread = unread, now
        if unread and now > self._unread[1] + _UNREAD_SECONDS:
            self.transport.abort()
        elif self._waits_for_us():
            self._due = now + PATIENCE_SECONDS
        elif now > self._due and self._in_body and "/v1/" in self.scope["path"]:
            self.scope[CUT_OFF] = refusal = Refusal(Cause.STALLED, _SLOW_BODY)  # type: ignore[literal-required]
            self._refuse(refusal_response(refusal, Headers(raw=self.headers)))
        elif now > self._due and self._in_body:
            self._refuse(_plain(_SLOW_BODY, 408))
        elif now > self._due and self._in_head:
            self._refuse(_plain(f"the headers did not arrive in {PATIENCE_SECONDS:g} s", 408))
        elif now > self._due:
            self.transport.close()

    @property
    def _is_answering(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete)

    def _waits_for_us(self) -> bool:
        if not self._in_body:
            return self._is_answering
        return self._is_answering and (self.flow.read_paused or self.cycle.waiting_for_100_continue)

    def _make_room(self) -> None:
        """The longest idle goes, so that connections which are merely held keep nobody out."""
        others = (one for one in _among(self.connections) if one is not self)
        idle = [one for one in others if not one._is_answering and not one.transport.is_closing()]
        if idle:
            min(idle, key=lambda one: one._heard_at).transport.close()
        else:
            refusal = Refusal(Cause.OVERLOADED, "there are too many connections; try again shortly")
            self._refuse(refusal_response(refusal, Headers()))

    def _refuse(self, response: Response) -> None:
        has_answered = self._in_body and self.cycle.response_started
        if not (has_answered or self.transport.is_closing()):
            response.headers["Connection"] = "close"
            headers = b"".join(b"%s: %s\r\n" % pair for pair in response.raw_headers)
            start = STATUS_LINE[response.status_code] + headers
            self.transport.write(start + b"\r\n" + response.body)
        self.transport.close()


async def hold_to_limits(connections: Iterable[object]) -> None:
    while True:
        await asyncio.sleep(PATIENCE_SECONDS / 10)
        for connection in _among(connections):
            connection.hold_to_limits(time.monotonic())


def _among(connections: Iterable[object]) -> list[Connection]:
    return [one for one in connections if isinstance(one, Connection)]


def _plain(reason: str, status: int) -> Response:
    return JSONResponse({"error": f"Refused: {reason}."}, status)
