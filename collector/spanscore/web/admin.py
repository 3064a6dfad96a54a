"""The private route by which commands use the store that this server holds."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from tempfile import SpooledTemporaryFile

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from spanscore.errors import SpanscoreError
from spanscore.store import remote
from spanscore.store.direct import DirectStore

MAX_BODY_BYTES = 1 << 30

_CHUNK_BYTES = 8 << 20


def route(store: DirectStore, instance: str) -> Route:
    own_version = version("spanscore")
    headers = {remote.VERSION_HEADER: own_version}

    async def call(request: Request) -> Response:
        if request.headers.get(remote.INSTANCE_HEADER) not in (instance, ""):
            return Response(status_code=remote.WRONG_SERVER, headers=headers)
        try:
            if request.headers.get(remote.VERSION_HEADER) != own_version:
                raise SpanscoreError(
                    f"The server runs spanscore {own_version}. Use the same version beside it."
                )
            method, body = request.path_params["method"], await request.body()
            with _until_hung_up(request) as abandoned:
                result = await run_in_threadpool(_answer, store, method, body, abandoned)
        except SpanscoreError as error:
            status = next(code for kind, code in remote.STATUSES.items() if isinstance(error, kind))
            return PlainTextResponse(str(error), status, headers)
        return StreamingResponse(result, headers=headers, media_type="application/octet-stream")

    path = f"{remote.ROUTE}/{{method}}"
    return Route(path, call, methods=["POST"], max_body_size=MAX_BODY_BYTES)


@contextmanager
def _until_hung_up(request: Request) -> Iterator[Future[None]]:
    """A future that is done once nobody waits for the answer, so that a query can be stopped."""
    abandoned: Future[None] = Future()
    hung_up = asyncio.ensure_future(request.receive())
    hung_up.add_done_callback(lambda _: abandoned.set_result(None))
    try:
        yield abandoned
    finally:
        hung_up.cancel()


def _answer(
    store: DirectStore, method: str, body: bytes, abandoned: Future[None]
) -> Iterator[bytes]:
    """A large answer waits on disk. Any error comes before its first byte is sent."""
    file = SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115 (closed when it is dropped)
    remote.answer(store, method, body, file, abandoned)
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")
