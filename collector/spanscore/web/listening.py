"""The two ports: their sockets, their servers and their addresses."""

import asyncio
import logging
import re
import resource
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from spanscore.errors import SpanscoreError
from spanscore.otlp.connection_limits import MAX_CONNECTIONS, PATIENCE_SECONDS
from spanscore.otlp.grpc import GrpcReceiver, start_grpc
from spanscore.otlp.intake import Intake
from spanscore.web.connections import KEEP_ALIVE_SECONDS, Connection, Listener, hold_to_limits
from spanscore.web.options import ServerOptions

REQUEST_GRACE_SECONDS = 4

_OPEN_FILES = 8 * MAX_CONNECTIONS  # the usual 1,024 would let connections starve the store
_THIS_MACHINE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _HttpServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, tls: ssl.SSLContext | None) -> None:
        super().__init__(config)
        self._tls = tls

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """It listens for itself, since uvicorn has no setting for the time of a handshake."""
        await super().startup([])
        self.servers = [
            await asyncio.get_running_loop().create_server(
                partial(Connection, self.config, self.server_state, {}),
                sock=listener,
                backlog=self.config.backlog,
                ssl=self._tls,
                ssl_handshake_timeout=PATIENCE_SECONDS if self._tls else None,
                ssl_shutdown_timeout=PATIENCE_SECONDS if self._tls else None,
            )
            for listener in sockets or ()
        ]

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
        http=Connection,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=REQUEST_GRACE_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_explain_invalid_request)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    server = _HttpServer(config, options.access.tls_context())
    serving = asyncio.create_task(server.serve([Listener(listener)]))
    watching = asyncio.create_task(hold_to_limits(server.server_state.connections))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
        watching.cancel()


def _explain_invalid_request(record: logging.LogRecord) -> bool:
    if record.msg == "Invalid HTTP request received.":
        record.msg = (
            "A request was not plain HTTP. A gRPC exporter needs the gRPC port (4317 by default) "
            "or OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and the address starts with http://."
        )
    return True


async def grpc_receiver(intake: Intake, options: ServerOptions) -> GrpcReceiver:
    assert options.grpc_port is not None
    access = options.access
    key, chain = access.tls_key, access.tls_cert
    pems = (key.read_bytes(), chain.read_bytes()) if key and chain else None
    admit = access.keyring.admit_sender
    return await start_grpc(intake, options.host, options.grpc_port, admit, pems)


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
    """What goes before a link that is opened on other machines."""
    if origin := options.access.public_origin:
        return origin
    name = next(filter(None, options.allowed_hosts), None)
    if name is None:
        return url_at(options, port)
    has_port = re.fullmatch(r"([^:]+|\[.+\]):\d+", name)
    return f"{_scheme(options)}://{name if has_port else _place(name.strip('[]'), port)}"


def url_at(options: ServerOptions, port: int) -> str:
    return f"{_scheme(options)}://{_place(options.host, port)}"


def _scheme(options: ServerOptions) -> str:
    return "https" if options.access.tls_cert else "http"


def _place(host: str, port: int) -> str:
    host = _THIS_MACHINE.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
