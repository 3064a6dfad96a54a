"""Another server's address and headers, and keeping their secrets out of messages."""

import base64
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

import httpx

from spanscore.errors import SpanscoreError

EXAMPLES = "http://localhost:4318 or grpc://localhost:4317"
GRPC = ("grpc", "grpcs")  # the schemes, without TLS and with it
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")

_HEADER = re.compile(r"([0-9A-Za-z_.-]+)\s*=\s*([ -~]*)")
_HOST = re.compile(rb"[\w.:-]+")


def parse_address(url: str) -> httpx.URL | None:
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url)
        has_host = address.host and _HOST.fullmatch(address.raw_host)
        has_port = address.port is None or 0 < address.port < 2**16
        if address.scheme in ("http", "https", *GRPC) and has_host and has_port:
            return address
    return None


def shown(address: httpx.URL) -> str:
    """Without the parts that may hold a key."""
    return str(address.copy_with(userinfo=b"", query=None, fragment=None))


def headers_in(variable: str) -> dict[str, str]:
    """In the syntax of OTEL_EXPORTER_OTLP_HEADERS."""
    # The SDK's own parser logs a malformed entry, key and all.
    headers = {}
    for number, entry in enumerate(os.environ.get(variable, "").split(","), 1):
        if found := _HEADER.fullmatch(unquote(entry).strip()):
            headers[found[1].lower()] = found[2]
        elif entry.strip():
            raise SpanscoreError(
                f"{variable}: entry {number} is malformed. "
                "Write name=value in ASCII, with commas between entries."
            )
    return headers


class Discretion:
    """A server may quote the key that it was sent, or write control characters."""

    def __init__(self, address: httpx.URL, *headers: Mapping[str, str]) -> None:
        secrets = {address.password, *address.params.values()}
        if address.userinfo:
            login = f"{address.username}:{address.password}"
            secrets |= {address.username, base64.b64encode(login.encode()).decode()}
        for value in (value for some in headers for value in some.values()):
            secrets.update(value.split(), _basic_login(value))
        self._secrets = sorted((one for one in secrets if len(one) > 3), key=len, reverse=True)

    def fit_to_print(self, said: str) -> str:
        for secret in self._secrets:
            said = said.replace(secret, "***")
        return "".join(each if each.isprintable() else " " for each in said[:500])


def _basic_login(value: str) -> list[str]:
    scheme, _, encoded = value.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(encoded).decode().split(":", 1)
    return []
