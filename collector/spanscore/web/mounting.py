"""Serving under a path, behind a proxy that may or may not take that path off."""

from starlette.types import ASGIApp, Receive, Scope, Send


class Mounted:
    """ASGI middleware that gives routes a path with no prefix, and with no slash at its end.

    The latter spares a redirect, which would have to know the proxy's address.
    """

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raw, path, length = scope["raw_path"], scope["path"], len(self._prefix)
        if length and (raw + b"/").startswith(self._prefix + b"/"):
            raw, path = raw[length:], path[length:]
        if raw.endswith(b"/"):
            raw, path = raw[:-1], path[:-1]
        scope["raw_path"], scope["path"] = raw or b"/", path or "/"
        await self._app(scope, receive, send)
