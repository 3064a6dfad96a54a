"""Signing in and out, in a browser."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from spanscore.evals.wording import counted
from spanscore.store.location import Lake
from spanscore.tokens import Role
from spanscore.web.access.guesses import Guesses
from spanscore.web.access.sessions import LIFE_SECONDS, Sessions
from spanscore.web.access.visitor import visitor
from spanscore.web.links import url
from spanscore.web.options import ServerOptions
from spanscore.web.rendering import render
from spanscore.web.responses import redirect

Typed = Annotated[str, Form()]

_MAX_FORM_BYTES = 64 << 10
# No second slash, backslash or dots, by which a browser would leave the site or its path.
_PAGE = re.compile(r"(?:/(?!(?:\.|%2e)+(?:[/?]|$))[\w.~%+-]+)*/?(?:\?[!-~]*)?", re.ASCII | re.I)
_WRONG = {
    None: "That is not one of this server’s tokens.",
    Role.INGEST: "That is the ingest token, which only sends telemetry.",
}


def cookie_name(options: ServerOptions) -> str:
    """A browser gives all the ports of a host the same cookies. A lake's servers share theirs."""
    return f"spanscore_session_{'lake' if isinstance(options.db, Lake) else options.port}"


def sign_in_page(status: int = 200, next: str = "", problem: str = "") -> Response:
    return render("sign_in.html", status, next=next, problem=problem, notice=None)


def router(options: ServerOptions, sessions: Sessions) -> APIRouter:
    pages, guesses, access = APIRouter(), Guesses(), options.access

    def kept_to_this_site(request: Request) -> dict[str, Any]:
        seen_as = request.headers.get("origin") or access.public_origin or ""
        is_secure = bool(access.tls_cert) or seen_as.startswith("https:")
        return {"path": access.prefix or "/", "secure": is_secure, "httponly": True}

    def address_of(request: Request) -> str:
        """A proxy adds the address that it saw at the end of the header."""
        forwarded = request.headers.getlist("x-forwarded-for") if access.public_url else []
        peer = request.client.host if request.client else ""
        return f"{peer} {','.join(forwarded).rpartition(',')[2][:64]}"

    @pages.get("/sign-in")
    def page(next: str = "") -> Response:
        return redirect(_within(next)) if access.keyring.is_open else sign_in_page(next=next)

    # On the event loop, so that guesses made at once are counted one by one.
    @pages.post("/sign-in", max_body_size=_MAX_FORM_BYTES)
    async def sign_in(request: Request, token: Typed = "", next: Typed = "") -> Response:
        address = address_of(request)
        if seconds := guesses.seconds_to_wait(address):
            wait = f"Too many wrong tokens. Try again in {counted(seconds, 'second')}."
            response = sign_in_page(429, next, wait)
            response.headers["Retry-After"] = str(seconds)
            return response
        if (role := access.keyring.role_of(token)) in _WRONG:
            guesses.note_wrong(address)
            return sign_in_page(403 if role else 401, next, _WRONG[role])
        response, session = redirect(_within(next)), sessions.begin(token.strip())
        # Lax, so that a link in an alert opens its page.
        response.set_cookie(
            cookie_name(options),
            session,
            LIFE_SECONDS,
            samesite="lax",
            **kept_to_this_site(request),
        )
        return response

    @pages.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        if session := visitor.get().session:
            sessions.end(session)
        response = redirect(url("/sign-in"))
        response.delete_cookie(cookie_name(options), **kept_to_this_site(request))
        return response

    return pages


def _within(next: str) -> str:
    is_page = next.startswith("/") and _PAGE.fullmatch(next)
    return url("/").rstrip("/") + (next if is_page else "/")
