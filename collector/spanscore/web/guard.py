"""Keeps web pages elsewhere from using the server through a visitor's browser."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from spanscore.otlp.http import refusal_response
from spanscore.otlp.refusals import Cause, Refusal
from spanscore.web.access.settings import is_loopback

_FOR_OTHER_SITES = ("/v1/", "/otel/", "/api/")
_OTHER_NAME = "This server does not answer to that name. Use localhost, or serve --allow-host."
_OTHER_SITE = (
    "This server takes no such request from the pages of another site. Serve it with "
    "--allow-origin for OTLP and /api, or with --public-url if it is behind a proxy."
)


class SameSiteGuard:
    """ASGI middleware that checks Origin always, and Host when `host`, the binding, is loopback.

    A page can point its own name at 127.0.0.1 (DNS rebinding), and is then its own origin: only
    the Host gives it away. Pages of the `allowed_origins` may use OTLP and the API, but no cookie.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        host: str,
        allowed_hosts: Sequence[str] = (),
        public_origin: str | None = None,
        allowed_origins: Sequence[str] = (),
    ) -> None:
        self._app = app
        self._checks_host = is_loopback(_name(host))
        public_host = urlsplit(public_origin or "").netloc
        self._allowed_names = {_name(allowed) for allowed in (*allowed_hosts, public_host)} - {""}
        self._answers_to = lru_cache(64)(self._is_own_name)
        self._public_origin, self._allowed_origins = public_origin, allowed_origins
        self._for_other_sites = CORSMiddleware(
            app,
            allow_origins=allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app if scope["type"] == "lifespan" else self._app_for(scope)
        await app(scope, receive, send)

    def _app_for(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self._checks_host and not self._answers_to(host):
            return _refusal(scope, _OTHER_NAME)
        others = [
            origin
            for origin in headers.getlist("origin")
            if origin != self._public_origin and not _is_origin_of(origin, host)
        ]
        if not others:
            return self._app
        if set(others) <= set(self._allowed_origins) and scope["path"].startswith(_FOR_OTHER_SITES):
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"cookie"]
            return self._for_other_sites
        return _refusal(scope, _OTHER_SITE)

    def _is_own_name(self, host: str) -> bool:
        return is_loopback(name := _name(host)) or name in self._allowed_names


def _refusal(scope: Scope, message: str) -> ASGIApp:
    if scope["type"] == "websocket":
        return WebSocketClose()
    if "/v1/" in scope["path"]:
        return refusal_response(Refusal(Cause.FORBIDDEN, message), Headers(scope=scope))
    return PlainTextResponse(message, 403)


def _name(host: str) -> str:
    """The name or address in `host[:port]`, or "" if it is malformed."""
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return (parts.hostname or "").rstrip(".") if parts.netloc == host and "@" not in host else ""


def _is_origin_of(origin: str, host: str) -> bool:
    scheme, _, authority = origin.lower().partition("://")
    usual_port = {"http": ":80", "https": ":443"}.get(scheme)
    if not usual_port:
        return False
    return authority.removesuffix(usual_port) == host.lower().removesuffix(usual_port)
