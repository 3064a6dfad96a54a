"""An OTLP receiver on loopback, for the length of a run. One port takes both HTTP and gRPC."""

import asyncio
import socket
from concurrent.futures import Future
from contextlib import AsyncExitStack, closing, suppress

import uvicorn
from prometheus_client import CollectorRegistry
from starlette.routing import Router

from spanscore.errors import SpanscoreError
from spanscore.evals.targets.inbox import Inbox
from spanscore.otlp.http import routes
from spanscore.otlp.intake import Intake
from spanscore.trace.records import Batch

_HOST = "127.0.0.1"
_HTTP_2 = b"PRI "  # how its connections start


class Receiver:
    """An exporter's class decides its protocol, whatever the environment asks for."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.url = ""
        self._intake = Intake(self._commit, registry=CollectorRegistry())
        self._parts = AsyncExitStack()
        self._ports: dict[bool, asyncio.Task[int]] = {}  # behind this one, by whether it is gRPC
        self._relays: set[asyncio.Task[None]] = set()

    @property
    def refusal(self) -> str | None:
        return next((rejection.reason for rejection in self._intake.rejections()), None)

    async def open(self, port: int = 0) -> None:
        try:
            server = await asyncio.start_server(self._accept, _HOST, port)
        except OSError:
            raise SpanscoreError(
                f"Cannot listen for the target's spans on port {port}. Stop the program that has "
                "it, or set target.port to another and have the target export there."
            ) from None
        self._parts.callback(server.close)
        self.url = f"http://{_HOST}:{server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, *self._ports.values(), return_exceptions=True)
        await self._parts.aclose()

    def _commit(self, batch: Batch) -> Future[None]:
        self.inbox.put(batch)
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            start = await reader.readexactly(len(_HTTP_2))
            if (is_grpc := start == _HTTP_2) not in self._ports:
                serve = self._serve_grpc if is_grpc else self._serve_http
                self._ports[is_grpc] = asyncio.create_task(serve())
            port = await asyncio.shield(self._ports[is_grpc])
            replies, requests = await asyncio.open_connection(_HOST, port)
            with closing(requests):
                requests.write(start)
                await asyncio.gather(_copy(reader, requests), _copy(replies, writer))

    async def _serve_http(self) -> int:
        config = uvicorn.Config(
            Router(routes(self._intake)),
            lifespan="off",
            log_config=None,
            access_log=False,
            ws="none",
            timeout_keep_alive=3600,  # so that no exporter writes to a connection that is closing
            timeout_graceful_shutdown=1,
        )
        server, listener = uvicorn.Server(config), socket.create_server((_HOST, 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = asyncio.create_task(server.serve([listener]))

        async def stop() -> None:
            server.should_exit = True
            await serving

        self._parts.push_async_callback(stop)
        return int(listener.getsockname()[1])

    async def _serve_grpc(self) -> int:
        from spanscore.otlp.grpc import start_grpc  # large, and seldom needed

        receiver = await start_grpc(self._intake, _HOST, 0)
        self._parts.push_async_callback(receiver.stop, None)
        return receiver.port


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
