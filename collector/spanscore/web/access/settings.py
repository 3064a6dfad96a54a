"""How a server is reached, and by whom. Making an `Access` checks it."""

import ipaddress
import logging
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from spanscore.errors import SpanscoreError
from spanscore.tokens import Role
from spanscore.web.access.keyring import Keyring

log = logging.getLogger(__name__)

_MAKE_ONE = "Make one with: openssl rand -hex 32"
_SHORTEST_SOUND_TOKEN = 16
_ADDRESS = re.compile(
    r"(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?((?:/(?!\.)[\w.~-]+)*)/?",
    re.ASCII | re.IGNORECASE,
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Access:
    tls_cert: Path | None = None
    tls_key: Path | None = None
    public_url: str | None = None
    allowed_origins: Sequence[str] = ()
    keyring: Keyring = field(default_factory=Keyring.from_environment, repr=False)

    def __post_init__(self) -> None:
        if self.public_url and not _parts(self.public_url):
            raise SpanscoreError(
                "--public-url is the address that browsers use, such as "
                "https://example.com/spanscore, with no user name or query."
            )
        for origin in self.allowed_origins:
            if not (parts := _parts(origin)) or parts[1]:
                raise SpanscoreError(
                    "--allow-origin names one site, such as https://app.example.com, with no "
                    "path and no *. Repeat it for each."
                )
        self.tls_context()

    @property
    def public_origin(self) -> str | None:
        return parts[0] if (parts := _parts(self.public_url or "")) else None

    @property
    def prefix(self) -> str:
        """The path that it is served under: nothing, or the like of `/spanscore`."""
        return parts[1] if (parts := _parts(self.public_url or "")) else ""

    @property
    def origins(self) -> list[str]:
        """The allowed ones, as a browser writes them."""
        return [parts[0] for parts in map(_parts, self.allowed_origins) if parts]

    @property
    def certificate(self) -> str | None:
        """The server's own, without the rest of its file, which may hold the key."""
        found = _CERTIFICATE.search(self.tls_cert.read_bytes()) if self.tls_cert else None
        return found[0].decode() if found else None

    @property
    def summary(self) -> str:
        roles = ", ".join(str(role) for role in Role if self.keyring.tokens[role])
        who = f"tokens for {roles}" if roles else "no token, so whoever reaches it is an admin"
        return f"Access: {who}."

    def check_binding(self, host: str) -> None:
        """Refuses to serve other machines without a token, and warns of what is merely unwise."""
        tokens, is_local = self.keyring.tokens, is_loopback(host)
        if self.keyring.is_open and not is_local:
            raise SpanscoreError(
                f"--host {host} can be reached from other machines, so it needs a token. "
                f"Set {Role.ADMIN.variable}. {_MAKE_ONE}"
            )
        if self.keyring.is_open and self.public_url:
            log.warning(
                "Everyone whom the proxy lets through is an admin. Set %s.", Role.ADMIN.variable
            )
        if not self.keyring.is_open and not tokens[Role.ADMIN]:
            log.warning("Without %s, this server only takes telemetry in.", Role.ADMIN.variable)
        for role in Role if self.public_url or not is_local else ():
            if any(len(token) < _SHORTEST_SOUND_TOKEN for token in tokens[role]):
                log.warning("%s is short enough to guess. %s", role.variable, _MAKE_ONE)

    def tls_context(self) -> ssl.SSLContext | None:
        if not (self.tls_cert and self.tls_key):
            if self.tls_cert or self.tls_key:
                raise SpanscoreError("TLS needs both --tls-cert and --tls-key.")
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        files = f"--tls-cert {self.tls_cert} and --tls-key {self.tls_key}"
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key, self._refuse_passphrase)
        except ssl.SSLError:
            raise SpanscoreError(
                f"{files} are not a certificate and its own key. Both are PEM files, and the "
                "server's certificate comes first in its chain."
            ) from None
        except OSError as error:
            raise SpanscoreError(f"Cannot read one of {files}: {error.strerror}.") from None
        return context

    def _refuse_passphrase(self) -> NoReturn:
        raise SpanscoreError(
            f"--tls-key {self.tls_key} has a passphrase. Write it without one: openssl pkey -in "
            f"{self.tls_key} -out plain.key"
        )


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def _parts(url: str) -> tuple[str, str] | None:
    """Its origin and its path."""
    if not (found := _ADDRESS.fullmatch(url.strip())):
        return None
    scheme, host, port = found[1].lower(), found[2].lower(), found[3]
    is_usual = port in (None, {"http": "80", "https": "443"}[scheme])
    return f"{scheme}://{host}" + ("" if is_usual else f":{port}"), found[4]
