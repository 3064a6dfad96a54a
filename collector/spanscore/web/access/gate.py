"""Lets a request through to its route, or not, before any of its body is read."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from fastapi.routing import iter_route_contexts
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanscore.otlp.credentials import CHALLENGE_HEADERS, bearer_token
from spanscore.tokens import Role
from spanscore.web.access.keyring import objection
from spanscore.web.access.rules import role_needed
from spanscore.web.access.sessions import Sessions
from spanscore.web.access.sign_in import cookie_name, sign_in_page
from spanscore.web.access.visitor import Visitor, visitor
from spanscore.web.links import url
from spanscore.web.responses import redirect, wants_page
from spanscore.web.workbench import Workbench

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
_FOR_ADMINS = "You are signed in as a member. Sign out, and sign in with the admin token."
_SIGNED_OUT = "You are signed out, so that was not done. Sign in, and try it again."
_IN_A_SCRIPT = "You are signed out. Sign in, in another tab, and try again here."


class Gate:
    """ASGI middleware. `routes` are those of `app`, in the order in which it tries them."""

    def __init__(
        self,
        app: ASGIApp,
        routes: Sequence[BaseRoute],
        bench: Workbench,
        sessions: Sessions,
        not_found: Callable[[Request], Response],
    ) -> None:
        self._app, self._bench, self._sessions, self._not_found = app, bench, sessions, not_found
        self._keyring = bench.options.access.keyring
        self._routes = [
            (route.path_regex, route.methods, route.path or "")
            for route in iter_route_contexts(routes)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        token = bearer_token(request.headers.get("authorization"))
        visitor.set(who := self._identify(request, token))
        refusal = None if who.role is Role.ADMIN else self._refusal(request, who.role, token)
        is_private = not self._keyring.is_open and not scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if is_private and "immutable" not in headers.get("cache-control", ""):
                    headers["Cache-Control"] = "no-store"
            await send(message)

        with suppress(ClientDisconnect):
            await (refusal or self._app)(scope, receive, send_with_headers)

    def _identify(self, request: Request, token: str | None) -> Visitor:
        if self._keyring.is_open:
            return Visitor(Role.ADMIN)
        if token:
            return Visitor(self._keyring.role_of(token))
        session = request.cookies.get(cookie_name(self._bench.options), "")
        return Visitor(role, session) if (role := self._sessions.role_of(session)) else Visitor()

    def _refusal(self, request: Request, role: Role | None, token: str | None) -> Response | None:
        route = self._route_for(request.method, request.scope["path"])
        if route is None and role:
            return self._not_found(request)
        needed = Role.MEMBER if route is None else role_needed(request.method, route)
        if not needed or not (refusal := objection(role, needed, has_token=bool(token))):
            return None
        if token or not wants_page(request):
            status, headers = refusal.cause.http_status, None if role else CHALLENGE_HEADERS
            is_ours = not (role or token) and request.headers.get("sec-fetch-site") == "same-origin"
            return JSONResponse(
                {"error": _IN_A_SCRIPT if is_ours else str(refusal)}, status, headers
            )
        if role:
            return self._bench.problem("Only an admin can do that", _FOR_ADMINS, 403)
        if request.method != "GET":
            return sign_in_page(401, problem=_SIGNED_OUT)
        page = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
        return redirect(url("/sign-in", next=page.decode("latin-1") if page != b"/" else None))

    def _route_for(self, method: str, path: str) -> str | None:
        for pattern, methods, route in self._routes:
            if (not methods or method in methods) and pattern.match(path):
                return route
        return None
