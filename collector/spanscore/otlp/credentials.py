"""The token in a request's Authorization header."""

import base64
from collections.abc import Callable
from contextlib import suppress

# Given a sender's token, if it has one, it raises a Refusal or else lets the sender in.
Admit = Callable[[str | None], None]

CHALLENGE_HEADERS = {"WWW-Authenticate": 'Bearer realm="spanscore"'}


def admit_anyone(token: str | None) -> None:
    pass


def bearer_token(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def senders_token(authorization: str | None) -> str | None:
    """A password will do too, since that is how Langfuse's SDK sends its secret key."""
    if authorization and authorization[:6].lower() == "basic ":
        with suppress(ValueError):
            return base64.b64decode(authorization[6:]).decode().partition(":")[2]
    return bearer_token(authorization)
