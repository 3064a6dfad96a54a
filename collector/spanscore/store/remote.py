"""Calling a store's methods through the server that holds it: both ends of the private route.

Arguments and results travel as JSON, checked against the annotations of `Store`. The result of a
query, and a copy of the store, travel as Arrow streams.
"""

import inspect
import ssl
from concurrent.futures import Future
from functools import cache
from importlib.metadata import version
from typing import IO, Any, get_type_hints

import httpx
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from spanscore.errors import SpanscoreError, SqlError, StoreError
from spanscore.store.api import Store
from spanscore.store.direct import DirectStore
from spanscore.tokens import Role, bearing, token_for

ROUTE = "/_store"
INSTANCE_HEADER = "x-spanscore-instance"
VERSION_HEADER = "x-spanscore-version"
METHODS = frozenset(name for name in vars(Store) if not name.startswith("_"))

# The status with which the server answers each kind of error.
WRONG_SERVER = 421
STATUSES: dict[type[SpanscoreError], int] = {SqlError: 422, StoreError: 503, SpanscoreError: 400}


class ServerGone(StoreError):
    """The call reached no server that holds the store, and can safely be made again."""


class NotAdmitted(SpanscoreError):
    """The server wants the admin token."""


class RemoteStore:
    def __init__(
        self, url: str, instance: str = "", token: str | None = None, certificate: str | None = None
    ) -> None:
        self._url = url.rstrip("/")
        self._client = httpx.Client(
            headers={
                "content-type": "application/json",
                INSTANCE_HEADER: instance,
                VERSION_HEADER: version("spanscore"),
                **bearing(token),
            },
            verify=_trust(url, certificate),
            timeout=httpx.Timeout(900, connect=5),
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=False,  # a proxy is no way to a server on this machine
        )

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        arguments = inspect.signature(getattr(Store, method)).bind(self, *args, **kwargs).arguments
        del arguments["self"]
        file = arguments.pop("file", None)
        try:
            body = _arguments(method).dump_json(arguments)
        except ValueError:
            raise SpanscoreError("The text holds a broken character. Write it as UTF-8.") from None
        try:
            reply = self._post(method, body, file)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise SpanscoreError(
                    f"The certificate of {self._url} is not trusted: {error}. If it is from an "
                    "authority of your own, name that one's PEM file in SSL_CERT_FILE."
                ) from None
            raise ServerGone(f"No spanscore server answers at {self._url}: {error}") from None
        except (httpx.UnsupportedProtocol, httpx.InvalidURL):
            raise SpanscoreError(f"{self._url} is no address like http://HOST:PORT.") from None
        except httpx.HTTPError as error:
            lost = StoreError if method == "save" else ServerGone
            mend = ", with https:// if it serves TLS" if self._url.startswith("http:") else ""
            raise lost(f"Lost the server at {self._url}: {error} Try again{mend}.") from None
        if reply.status_code in (401, 403) and Role.ADMIN.variable in reply.text:
            state = "is not its admin token" if token_for(Role.ADMIN) else "is not set"
            raise NotAdmitted(
                f"The server at {self._url} needs its admin token, and {Role.ADMIN.variable} "
                f"{state}. Give it the value that the server was started with."
            )
        if reply.is_server_error and VERSION_HEADER not in reply.headers:
            # The call may have taken effect, so it is not made again.
            raise StoreError(f"The server at {self._url} failed, or is stopping. See its log.")
        if VERSION_HEADER not in reply.headers or reply.status_code == WRONG_SERVER:
            raise ServerGone(
                f"What answers at {self._url} (with status {reply.status_code}) "
                "is not a spanscore server for this store."
            )
        for error_type, status in STATUSES.items():
            if reply.status_code == status:
                raise error_type(reply.text)
        if method == "query":
            return pa.ipc.open_stream(reply.content).read_all()
        return None if file else _result(method).validate_json(reply.content)

    def _post(self, method: str, body: bytes, file: IO[bytes] | None) -> httpx.Response:
        """With a file, a good answer goes into it, and is never held whole."""
        with self._client.stream("POST", f"{self._url}{ROUTE}/{method}", content=body) as reply:
            if file and reply.is_success:
                file.truncate(file.seek(0))
                file.writelines(reply.iter_bytes())
            else:
                reply.read()
        return reply


def _trust(url: str, certificate: str | None) -> ssl.SSLContext:
    if url.lower().startswith("https:") and not certificate:
        return ssl.create_default_context()  # the system's authorities, or SSL_CERT_FILE's
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificate:
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=certificate)
    return context


def answer(
    store: DirectStore, method: str, body: bytes, into: IO[bytes], abandoned: Future[None]
) -> None:
    """The server's end of `RemoteStore.call`."""
    if method not in METHODS:
        raise SpanscoreError(f"A store has no method {method!r}.")
    if method == "copy_into":
        return store.copy_into(into)
    try:
        arguments = _arguments(method).validate_json(body)
        inspect.signature(getattr(store, method)).bind(**arguments)
    except (ValidationError, TypeError):
        raise SpanscoreError(f"The arguments do not fit the store's {method}().") from None
    if method == "query":
        store.query_into(into, abandoned, **arguments)
    else:
        into.write(_result(method).dump_json(getattr(store, method)(**arguments)))
    return None


@cache
def _arguments(method: str) -> TypeAdapter[Any]:
    hints = {name: hint for name, hint in _hints(method).items() if name not in ("return", "file")}
    return TypeAdapter(TypedDict(method, hints, total=False))  # type: ignore[operator]


@cache
def _result(method: str) -> TypeAdapter[Any]:
    return TypeAdapter(_hints(method)["return"])


def _hints(method: str) -> dict[str, Any]:
    return get_type_hints(getattr(Store, method), localns={"pa": pa})
