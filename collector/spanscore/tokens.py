"""The roles, and their tokens, which come from the environment and from nowhere else."""

import hmac
import os
import re
from enum import Enum

from spanscore.errors import SpanscoreError

# How a server begins its answer to a request with no token.
CHALLENGE = "spanscore needs a token."

_TOKEN = re.compile(r"[!-~]{1,1024}")


class Role(Enum):
    INGEST = "SPANSCORE_INGEST_TOKEN"
    MEMBER = "SPANSCORE_MEMBER_TOKEN"
    ADMIN = "SPANSCORE_TOKEN"

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def variable(self) -> str:
        return self.value

    def may_act_as(self, other: "Role") -> bool:
        return self in (other, Role.ADMIN)


def tokens_of(role: Role) -> list[str]:
    """There are several while one takes over from another."""
    written = os.environ.get(role.variable, "")
    tokens = list(filter(None, map(str.strip, written.split(","))))
    if not all(map(_TOKEN.fullmatch, tokens)) or (written.strip() and not tokens):
        raise SpanscoreError(
            f"{role.variable} is no token. Write it in ASCII with no spaces, in at most 1,024 "
            "characters, and with a comma between one token and the next."
        )
    return tokens


def token_for(role: Role) -> str | None:
    """The one that a command sends: the role's first, or else the admin's."""
    return next(iter(tokens_of(role) or tokens_of(Role.ADMIN)), None)


def bearing(token: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if token else {}


def seal(token: str, *parts: str) -> str:
    """What only a holder of the token can make of these parts. It does not give the token away."""
    message = repr(parts).encode(errors="backslashreplace")
    return hmac.new(token.encode(), message, "sha256").hexdigest()
