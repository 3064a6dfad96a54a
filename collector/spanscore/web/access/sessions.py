"""What a browser's cookie holds: when it ends, sealed with the token that it signed in with."""

import hmac
import re
import secrets
import time
from collections.abc import Callable

from spanscore.tokens import Role, seal
from spanscore.web.access.keyring import Keyring

LIFE_SECONDS = 7 * 86_400

_MOST_ENDED = 10_000
_SESSION = re.compile(r"([0-9]{1,12})\.([0-9a-f]{32})\.([0-9a-f]{64})")


class Sessions:
    def __init__(self, keyring: Keyring, clock: Callable[[], float] = time.time) -> None:
        self._keyring, self._clock = keyring, clock
        self._ended: dict[str, None] = {}

    def begin(self, token: str) -> str:
        until, nonce = str(int(self._clock() + LIFE_SECONDS)), secrets.token_hex(16)
        return f"{until}.{nonce}.{seal(token, 'session', until, nonce)}"

    def end(self, session: str) -> None:
        self._ended[session] = None
        if len(self._ended) > _MOST_ENDED:
            del self._ended[next(iter(self._ended))]

    def role_of(self, session: str) -> Role | None:
        if not (found := _SESSION.fullmatch(session)) or session in self._ended:
            return None
        until, nonce, given = found.groups()
        for role in (Role.ADMIN, Role.MEMBER) if self._clock() < int(until) else ():
            for token in self._keyring.tokens[role]:
                if hmac.compare_digest(seal(token, "session", until, nonce), given):
                    return role
        return None
