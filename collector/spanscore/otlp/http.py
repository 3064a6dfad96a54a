"""OTLP over HTTP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import orjson
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from spanscore.otlp.compression import DECOMPRESSORS
from spanscore.otlp.credentials import CHALLENGE_HEADERS, Admit, admit_anyone, senders_token
from spanscore.otlp.intake import Intake
from spanscore.otlp.limits import MAX_REQUEST_BYTES
from spanscore.otlp.refusals import RETRY_AFTER_SECONDS, Cause, Refusal, too_large
from spanscore.otlp.signals import SIGNALS, Signal

# Where, in its scope, a server that cuts a request off leaves the Refusal.
CUT_OFF = "spanscore.cut_off"

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
# Given only a host, the SDKs of Langfuse and LangSmith put these before OTLP's own paths.
_PREFIXES = ("", "/api/public/otel", "/otel")


def routes(intake: Intake, admit: Admit = admit_anyone) -> list[Route]:
    # A trailing slash has its own route, since Python's exporter takes a redirect for a delivery.
    return [
        Route(prefix + signal.path + slash, _Endpoint(intake, signal, admit))
        for prefix in _PREFIXES
        for signal in SIGNALS
        for slash in ("", "/")
    ]


def refusal_response(refusal: Refusal, request_headers: Headers) -> Response:
    """A google.rpc.Status, in the encoding of the request."""
    cause = refusal.cause
    status = Status(code=cause.rpc_code, message=str(refusal))
    response = _response(status, request_headers, cause.http_status)
    if cause.retryable:
        response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    if cause is Cause.UNAUTHENTICATED:
        response.headers.update(CHALLENGE_HEADERS)
    if cause is Cause.WRONG_METHOD:
        response.headers["Allow"] = "POST"
    if cause is Cause.STALLED:
        response.headers["Connection"] = "close"
    return response


class _Endpoint:
    """An ASGI application, so that Starlette hands it every method and writes no error itself."""

    def __init__(self, intake: Intake, signal: Signal, admit: Admit) -> None:
        self._intake = intake
        self._signal = signal
        self._admit = admit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        chunks = request.stream()
        try:
            response = _response(await self._accept(request, chunks), request.headers)
        except ClientDisconnect:
            if CUT_OFF in scope:
                self._intake.tally.refused(scope[CUT_OFF])
        except Refusal as refusal:
            self._intake.tally.refused(refusal)
            await _refuse(refusal_response(refusal, request.headers), chunks, send)
        else:
            await response(scope, receive, send)

    async def _accept(self, request: Request, chunks: AsyncIterator[bytes]) -> Message:
        self._admit(senders_token(request.headers.get("authorization")))
        if request.method != "POST":
            raise Refusal(Cause.WRONG_METHOD, f"{self._signal.path} takes OTLP by POST")
        media_type = _media_type(request.headers)
        if media_type not in (_JSON, _PROTOBUF):
            raise Refusal(Cause.UNSUPPORTED, f"Content-Type must be {_PROTOBUF} or {_JSON}")
        encoding = request.headers.get("content-encoding", "").strip().lower()
        compression = None if encoding in ("", "identity", "none") else encoding
        if compression and compression not in DECOMPRESSORS:
            raise Refusal(Cause.UNSUPPORTED, "Content-Encoding must be gzip, deflate, zstd or none")
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise too_large(MAX_REQUEST_BYTES, "as sent")
        return await self._intake.accept(
            self._signal, chunks, is_json=media_type == _JSON, compression=compression
        )


async def _refuse(response: Response, chunks: AsyncIterator[bytes], send: Send) -> None:
    """Answer, and let the sender finish, briefly. Cut off mid-body, it would see only a reset."""
    start = {"status": response.status_code, "headers": response.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(0.5):
            async for _ in chunks:
                pass
    await send({"type": "http.response.body"})


def _media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _response(message: Message, request_headers: Headers, status: int = 200) -> Response:
    if _media_type(request_headers) == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(orjson.dumps(MessageToDict(message)), status, media_type=_JSON)
