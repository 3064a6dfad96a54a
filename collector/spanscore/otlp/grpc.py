"""OTLP over gRPC, on the caller's event loop."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from spanscore.errors import SpanscoreError
from spanscore.otlp.connection_limits import MAX_CONNECTIONS, PATIENCE_SECONDS
from spanscore.otlp.credentials import Admit, admit_anyone, senders_token
from spanscore.otlp.intake import Intake
from spanscore.otlp.limits import MAX_REQUEST_BYTES, MIB
from spanscore.otlp.refusals import RETRY_AFTER_SECONDS, Cause, Refusal
from spanscore.otlp.signals import SIGNALS, Signal

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_PATIENCE_MS = int(1000 * PATIENCE_SECONDS)
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),  # or two collectors would share a port, and its traffic
    ("grpc.max_allowed_incoming_connections", MAX_CONNECTIONS),
    ("grpc.max_concurrent_streams", 256),
    ("grpc.server_handshake_timeout_ms", _PATIENCE_MS),
    ("grpc.max_connection_idle_ms", 3 * _PATIENCE_MS),  # an exporter then connects anew
    # A sender that stops in the middle of a frame cannot answer a ping.
    ("grpc.keepalive_time_ms", _PATIENCE_MS),
    ("grpc.keepalive_timeout_ms", 2 * _PATIENCE_MS),
    ("grpc.http2.ping_timeout_ms", 2 * _PATIENCE_MS),
    ("grpc.keepalive_permit_without_calls", 1),
)


@dataclass(frozen=True)
class GrpcReceiver:
    port: int
    _server: grpc.aio.Server

    async def stop(self, grace: float | None) -> None:
        """Take no more requests, and give those under way `grace` seconds to finish."""
        await self._server.stop(grace)


async def start_grpc(
    intake: Intake,
    host: str,
    port: int,
    admit: Admit = admit_anyone,
    key_and_chain: tuple[bytes, bytes] | None = None,
) -> GrpcReceiver:
    """Serve traces, logs and metrics, by TLS if it has a key. Port 0 picks a free one."""
    server = grpc.aio.server(
        handlers=[_service(intake, signal, admit) for signal in SIGNALS], options=_OPTIONS
    )
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        if key_and_chain:
            port = server.add_secure_port(address, grpc.ssl_server_credentials([key_and_chain]))
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise SpanscoreError(
            f"Cannot listen for gRPC on {address}. "
            "Stop the program that has that port, or choose another with --grpc-port."
        ) from None
    await server.start()
    return GrpcReceiver(port, server)


def _service(intake: Intake, signal: Signal, admit: Admit) -> grpc.GenericRpcHandler:
    async def export(
        messages: AsyncIterator[bytes], context: grpc.aio.ServicerContext[Any, Any]
    ) -> bytes:
        metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
        try:
            admit(senders_token(metadata.get("authorization")))
            return (await intake.accept(signal, _only(messages))).SerializeToString()
        except Refusal as refusal:
            intake.tally.refused(refusal)
            await _abort(context, refusal)

    # Export is unary. On the wire that is a stream of one, and taking it as a stream lets the
    # intake refuse a request before it is read, and give up on one that stalls.
    handler: Any = grpc.stream_unary_rpc_method_handler(export)
    return grpc.method_handlers_generic_handler(signal.grpc_service, {"Export": handler})


async def _only(messages: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    message = await anext(messages, None)
    if message is None:
        raise Refusal(
            Cause.UNREADABLE,
            f"a gRPC message was cut short, or was over {MAX_REQUEST_BYTES // MIB} MiB",
        )
    yield message


async def _abort(context: grpc.aio.ServicerContext[Any, Any], refusal: Refusal) -> NoReturn:
    status = Status(code=refusal.cause.rpc_code, message=str(refusal))
    trailers = []
    if refusal.cause.retryable:
        retry = RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS})
        status.details.add().Pack(retry)
        # OTLP puts it among the details, but Python's exporter looks here.
        trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    await context.abort(_CODES[status.code], status.message, tuple(trailers))
