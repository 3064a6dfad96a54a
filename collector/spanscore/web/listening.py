"""The two ports: their sockets, their servers and their addresses."""

import asyncio
import logging
import re
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from spanscore.errors import SpanscoreError
from spanscore.otlp.grpc import GrpcReceiver, start_grpc
from spanscore.otlp.intake import Intake
from spanscore.web.options import ServerOptions

REQUEST_GRACE_SECONDS = 4

# Longer than exporters keep an idle connection, so that none writes to one that is closing.
_KEEP_ALIVE_SECONDS = 120
_THIS_MACHINE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to `until_signalled`: uvicorn would raise them again before we drain."""
        yield


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, options: ServerOptions
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=REQUEST_GRACE_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_explain_invalid_request)
    server = _HttpServer(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


def _explain_invalid_request(record: logging.LogRecord) -> bool:
    if record.msg == "Invalid HTTP request received.":
        record.msg = (
            "A request was not plain HTTP. A gRPC exporter needs the gRPC port (4317 by default) "
            "or OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and the address starts with http://."
        )
    return True


async def grpc_receiver(intake: Intake, options: ServerOptions) -> GrpcReceiver:
    assert options.grpc_port is not None
    return await start_grpc(intake, options.host, options.grpc_port)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (TypeError, UnicodeError):
        raise SpanscoreError(f"{host!r} is no address or host name. Try 127.0.0.1.") from None
    except OSError as error:
        raise SpanscoreError(
            f"Cannot listen on {host} port {port}: {(error.strerror or '').partition(' (')[0]}. "
            "Stop the program that has that port, or choose another with --port."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def known_at(options: ServerOptions, port: int) -> str:
    """For links that are opened on other machines."""
    name = next(filter(None, options.allowed_hosts), None)
    if name is None:
        return url_at(options, port)
    has_port = re.fullmatch(r"([^:]+|\[.+\]):\d+", name)
    return f"http://{name}" if has_port else _url(name.strip("[]"), port)


def url_at(options: ServerOptions, port: int) -> str:
    return _url(options.host, port)


def _url(host: str, port: int) -> str:
    host = _THIS_MACHINE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
