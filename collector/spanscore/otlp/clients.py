"""One attempt at delivering one request, over HTTP or gRPC."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import httpx
from google.protobuf.json_format import Parse, ParseError
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from spanscore.errors import SpanscoreError
from spanscore.otlp.addresses import GRPC, THIS_MACHINE, shown
from spanscore.otlp.signals import TRACES, Signal
from spanscore.retry_after import retry_after

_TIMEOUT_SECONDS = 30
_RETRYABLE_STATUSES = (429, 502, 503, 504)
_RETRYABLE_CODES = (
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DATA_LOSS,
)
# What says that the request's own records are the trouble, and what may or may not say so.
_REFUSING = (400, 413, 422, grpc.StatusCode.INVALID_ARGUMENT)
_CHOKING = (
    500,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


@dataclass
class Failure(Exception):
    message: str
    retryable: bool = False
    retry_after: float = 0
    unreachable: bool = False
    no_such_signal: bool = False
    status: int | grpc.StatusCode | None = None

    @property
    def refused(self) -> bool:
        """The server will never take this request, though it may take a part of it."""
        return self.status in _REFUSING

    @property
    def choked(self) -> bool:
        """The server broke, either on one of these records or on whatever it is sent."""
        return self.status in _CHOKING and not self.retryable


def connect(url: httpx.URL) -> "HttpClient | GrpcClient":
    """It follows no redirect, and takes no proxy to a server on this machine."""
    try:
        return (GrpcClient if url.scheme in GRPC else HttpClient)(url, url.host in THIS_MACHINE)
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:  # may quote a login
        raise SpanscoreError(
            f"Cannot send to {shown(url)} ({type(error).__name__}). "
            "Check the variables that name a proxy or certificates."
        ) from None


def rejections(signal: Signal, reply: Any, sent: int) -> tuple[int, str]:
    """How many of the records a successful reply turns down all the same, and why."""
    partial = reply.partial_success
    count = min(sent, max(0, getattr(partial, signal.rejected_field)))
    return count, partial.error_message or "it gave no reason"


class HttpClient:
    def __init__(self, url: httpx.URL, direct: bool) -> None:
        self._url = url
        self._base_path = url.path.rstrip("/").removesuffix(TRACES.path)
        # Unlike trust_env=False, a transport of our own still heeds SSL_CERT_FILE.
        # Loading the authorities is slow, and of no use without TLS.
        transport = httpx.HTTPTransport(verify=url.scheme == "https") if direct else None
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, transport=transport)

    def export(self, signal: Signal, body: bytes, headers: Mapping[str, str]) -> Any:
        """Return the server's Export…ServiceResponse, or raise a Failure."""
        url = self._url.copy_with(path=self._base_path + signal.path)
        headers = {**headers, "content-type": "application/x-protobuf"}
        try:
            reply = self._client.post(url, content=body, headers=headers)
        except httpx.RequestError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            message = str(error) or type(error).__name__
            if isinstance(error, httpx.RemoteProtocolError) and "illegal" in message:
                raise Failure(
                    "it does not speak HTTP/1; for gRPC, write grpc://", retryable=False
                ) from None
            raise Failure(message, retryable=True, unreachable=unreachable) from None
        if not reply.is_success:
            status = _parsed(reply, Status)
            said = status.message if status and status.message else reply.text
            raise Failure(
                f"HTTP {reply.status_code} {reply.reason_phrase}: {said}".removesuffix(": "),
                retryable=reply.status_code in _RETRYABLE_STATUSES,
                retry_after=retry_after(reply.headers) or 0,
                no_such_signal=reply.status_code in (404, 405, 501),
                status=reply.status_code,
            )
        if "html" in reply.headers.get("content-type", "") and reply.text.lstrip().startswith("<"):
            raise Failure("the answer is a web page, so this is not an OTLP endpoint")
        return _parsed(reply, signal.response) or signal.response()

    def close(self) -> None:
        self._client.close()


class GrpcClient:
    def __init__(self, url: httpx.URL, direct: bool) -> None:
        address = url.netloc.decode() + ("" if url.port else ":4317")
        # Left alone, gRPC would wait up to two minutes before it looked for a server again.
        options = [("grpc.enable_http_proxy", not direct), ("grpc.max_reconnect_backoff_ms", 5000)]
        if url.scheme == "grpc":
            self._channel = grpc.insecure_channel(address, options)
        else:
            trusted = os.environ.get("SSL_CERT_FILE")  # which httpx heeds by itself
            tls = grpc.ssl_channel_credentials(Path(trusted).read_bytes() if trusted else None)
            self._channel = grpc.secure_channel(address, tls, options)

    def export(self, signal: Signal, body: bytes, headers: Mapping[str, str]) -> Any:
        """Return the server's Export…ServiceResponse, or raise a Failure."""
        call: Any = self._channel.unary_unary(
            f"/{signal.grpc_service}/Export", response_deserializer=signal.response.FromString
        )
        try:
            return call(body, metadata=tuple(headers.items()), timeout=_TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            code, delay = error.code(), _retry_delay(error)
            throttled = code is grpc.StatusCode.RESOURCE_EXHAUSTED and delay is not None
            raise Failure(
                f"gRPC {code.name}: {error.details()}",
                retryable=code in _RETRYABLE_CODES or throttled,
                retry_after=delay or 0,
                unreachable=code is grpc.StatusCode.UNAVAILABLE and delay is None,
                no_such_signal=code is grpc.StatusCode.UNIMPLEMENTED,
                status=code,
            ) from None

    def close(self) -> None:
        self._channel.close()


def _parsed(reply: httpx.Response, kind: Any) -> Any:
    try:
        if "json" in reply.headers.get("content-type", ""):
            return Parse(reply.text, kind(), ignore_unknown_fields=True)
        return kind.FromString(reply.content)
    except (DecodeError, ParseError):
        return None


def _retry_delay(error: Any) -> float | None:
    status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    retry = RetryInfo()
    with suppress(DecodeError):
        if any(detail.Unpack(retry) for detail in Status.FromString(status).details):
            return float(retry.retry_delay.ToNanoseconds() / 1e9)
    return None
