"""The tokens that a server takes, and the role that a request's token gives it."""

import hmac
from collections.abc import Mapping, Sequence
from hashlib import sha256

from spanscore.errors import SpanscoreError
from spanscore.otlp.refusals import Cause, Refusal
from spanscore.tokens import CHALLENGE, Role, tokens_of

EXPORTERS_SETTING = "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN"

_MAY = {Role.INGEST: "send telemetry", Role.MEMBER: "read, label and evaluate uploads"}


class Keyring:
    def __init__(self, tokens: Mapping[Role, Sequence[str]]) -> None:
        self.tokens = {role: tuple(tokens.get(role, ())) for role in Role}
        # Digests are all of one length, so the time of a comparison tells nothing.
        self._known = [(_digest(one), role) for role in Role for one in self.tokens[role]]
        if len(set(self._known)) != len(dict(self._known)):
            names = ", ".join(role.variable for role in Role if self.tokens[role])
            raise SpanscoreError(f"Two roles have the same token. Give each its own: {names}.")
        if self.tokens[Role.MEMBER] and not self.tokens[Role.ADMIN]:
            raise SpanscoreError(
                f"{Role.MEMBER.variable} needs an admin's token beside it. "
                f"Set {Role.ADMIN.variable} too."
            )

    @classmethod
    def from_environment(cls) -> "Keyring":
        return cls({role: tokens_of(role) for role in Role})

    @property
    def is_open(self) -> bool:
        """With no token, everyone is an admin."""
        return not self._known

    def role_of(self, token: str) -> Role | None:
        given = _digest(token.strip())
        found = [role for digest, role in self._known if hmac.compare_digest(digest, given)]
        return found[0] if found else None

    def admit_sender(self, token: str | None) -> None:
        """Raises a Refusal unless it may send telemetry."""
        if self._known:
            role = self.role_of(token) if token else None
            if refusal := objection(role, Role.INGEST, has_token=bool(token)):
                raise refusal


def objection(role: Role | None, needed: Role, *, has_token: bool) -> Refusal | None:
    if role and role.may_act_as(needed):
        return None
    variables = " or ".join(dict.fromkeys([needed.variable, Role.ADMIN.variable]))
    mend = f'Send the server\'s {variables} as the header "Authorization: Bearer TOKEN".'
    if needed is Role.INGEST:
        mend += f" An exporter takes {EXPORTERS_SETTING}."
    if role:
        return Refusal(Cause.FORBIDDEN, f"The {role} token may only {_MAY[role]}. {mend}")
    said = "The token is not one of this server's." if has_token else CHALLENGE
    return Refusal(Cause.UNAUTHENTICATED, f"{said} {mend}")


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
