"""Slow senders and crowds, with the limits turned down so that nothing has to be waited for."""

import asyncio
from contextlib import suppress
from pathlib import Path

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse

from spanscore.web import connections, listening
from spanscore.web.access.settings import Access
from spanscore.web.options import ServerOptions
from tests.web.access.guarded import certificate

PATIENCE = 0.2
POST = b"POST %s HTTP/1.1\r\nHost: localhost\r\n"
BODY = POST + b"Content-Length: 100000000\r\n\r\n"
GET = b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def app(scope, receive, send):
    with suppress(ClientDisconnect):
        if scope["path"] == "/slow":
            await asyncio.sleep(3 * PATIENCE)
        if scope["path"] != "/refused":
            await Request(scope, receive).body()
        status = 401 if scope["path"] == "/refused" else 200
        await PlainTextResponse("ok", status)(scope, receive, send)


@pytest.fixture
def talk(monkeypatch):
    """Runs a conversation, which is given a function that opens a connection."""
    for module in (connections, listening):
        monkeypatch.setattr(module, "PATIENCE_SECONDS", PATIENCE)

    async def serve(conversation, access):
        listener, opened = listening.listen("127.0.0.1", 0), []
        address = listener.getsockname()

        async def connect(saying=b""):
            reader, writer = await asyncio.open_connection(*address)
            writer.write(saying)
            opened.append(writer)
            return reader, writer

        options = ServerOptions(Path(), [], access=access)
        async with listening.serving(app, listener, options), asyncio.timeout(20):
            try:
                return await conversation(connect)
            finally:
                for writer in opened:
                    writer.close()

    return lambda conversation, *tls: asyncio.run(serve(conversation, Access(*tls)))


async def until_closed(reader, writer, drip=b""):
    """The statuses that the server answers with."""

    async def keep_dripping():
        while drip:
            writer.write(drip)
            await asyncio.sleep(PATIENCE / 8)

    dripping, heard = asyncio.create_task(keep_dripping()), b""
    with suppress(ConnectionError):
        while chunk := await reader.read(1000):
            heard += chunk
    dripping.cancel()
    return [int(answer[:3]) for answer in heard.split(b"HTTP/1.1 ")[1:]]


def test_slow_senders_are_cut_off(talk):
    cases = {
        "silence": (b"", b"", []),
        "blank lines": (GET % b"/", b"\r\n", [200]),
        "slow headers": (POST % b"/", b"A: b\r\n", [408]),
        "slow headers, the second time": (GET % b"/" + POST % b"/", b"A: b\r\n", [200, 408]),
        "no body": (BODY % b"/", b"", [408]),
        "slow body": (BODY % b"/", b"x", [408]),
        "slow telemetry": (BODY % b"/v1/traces", b"x", [503]),
        "fast body that was refused": (BODY % b"/refused", b"x" * 10_000, [401]),
    }

    async def conversation(connect):
        tries = [until_closed(*await connect(start), drip) for start, drip, _ in cases.values()]
        return dict(zip(cases, await asyncio.gather(*tries), strict=True))

    assert talk(conversation) == {name: statuses for name, (_, _, statuses) in cases.items()}


@pytest.mark.parametrize("start", [b"A: ", b"Transfer-Encoding: chunked\r\n\r\n0\r\nA: "])
def test_endless_headers_and_trailers_are_cut_off(talk, monkeypatch, start):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 60)

    async def conversation(connect):
        return await until_closed(*await connect(POST % b"/" + start), b"x" * 20_000)

    assert talk(conversation) == [431]


def test_a_steady_body_a_slow_answer_and_a_rest_between_requests_are_fine(talk):
    async def conversation(connect):
        reader, writer = await connect(POST % b"/slow" + b"Content-Length: 400000\r\n\r\n")
        for _ in range(20):
            writer.write(b"x" * 20_000)
            await asyncio.sleep(PATIENCE / 10)
        await reader.readuntil(b"\r\n\r\nok")
        await asyncio.sleep(2 * PATIENCE)
        writer.write(POST % b"/slow" + b"Connection: close\r\n\r\n")
        return await until_closed(reader, writer)

    assert talk(conversation) == [200]


def test_a_handshake_that_never_starts_is_cut_off(talk, tmp_path):
    async def conversation(connect):
        return await until_closed(*await connect())

    assert talk(conversation, *certificate(tmp_path)) == []


def test_a_full_server_drops_the_longest_idle_and_else_asks_for_a_retry(talk, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
    waiting = POST % b"/" + b"Content-Length: 1\r\nExpect: 100-continue\r\n\r\n"

    async def conversation(connect):
        idle = await connect(GET % b"/")
        await idle[0].readuntil(b"\r\n\r\nok")
        for _ in range(2):
            reader, _ = await connect(waiting)
            await reader.readuntil(b"Continue")
        return await until_closed(*idle), await until_closed(*await connect())

    assert talk(conversation) == ([], [503])
