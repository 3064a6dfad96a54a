"""Where things are forwarded to, and with which headers."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import httpx

from spanscore.errors import SpanscoreError
from spanscore.otlp.addresses import EXAMPLES, GRPC, headers_in, parse_address, shown

HEADERS = "SPANSCORE_FORWARD_HEADERS"

_SIGNAL_PATH = re.compile(r"(/+v1/(traces|logs))?/*$")
_OURS_TO_SET = ("host", "content-length", "content-encoding", "transfer-encoding")


@dataclass(frozen=True)
class Destination:
    name: str  # fit to store and to show
    variable: str  # where its headers are, or would be
    address: httpx.URL = field(repr=False)
    headers: dict[str, str] = field(repr=False)


class Forwarding:
    """Checks the addresses, and reads their headers from the environment."""

    def __init__(self, spans_to: Sequence[str] = (), scores_to: Sequence[str] = ()) -> None:
        of_spans, of_scores = (
            _checked("--forward", spans_to),
            _checked("--forward-scores", scores_to),
        )
        destinations = _with_headers(list(dict.fromkeys([*of_spans, *of_scores])))
        self.spans_to = [one for one in destinations if one.address in of_spans]
        self.scores_to = [one for one in destinations if one.address in of_scores]

    def describe(self) -> str:
        """A line for each kind that goes anywhere."""
        kinds = {"spans and logs": self.spans_to, "scores": self.scores_to}
        return "".join(
            f"It forwards {kind} to {', '.join(one.name for one in destinations)}.\n"
            for kind, destinations in kinds.items()
            if destinations
        )


def _checked(flag: str, urls: Iterable[str]) -> list[httpx.URL]:
    """A bad address is not quoted, since there is no telling which part of it is a key."""
    addresses = []
    for number, url in enumerate(urls, 1):
        if not (address := parse_address(url.strip())):
            raise SpanscoreError(f"{flag}: address {number} must look like {EXAMPLES}.")
        if address.scheme in GRPC and (address.userinfo or address.raw_path != b"/"):
            raise SpanscoreError(
                f"{flag}: address {number} is for gRPC, which takes only a host and a port. "
                f"Put any key in {HEADERS}."
            )
        addresses.append(address.copy_with(path=_SIGNAL_PATH.sub("", address.path), fragment=None))
    return addresses


def _with_headers(addresses: list[httpx.URL]) -> list[Destination]:
    names = list(map(shown, addresses))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SpanscoreError(f"Forwarding names {twice} twice, with different logins or queries.")
    variables = [f"{HEADERS}_{number}" for number in range(1, len(names) + 1)]
    given = {name for name, value in os.environ.items() if name.startswith(HEADERS) and value}
    if len(names) == 1 and variables[0] not in given:
        variables = [HEADERS]
    if names and (unclaimed := given.difference(variables)):
        choices = ", ".join(f"{v} for {name}" for v, name in zip(variables, names, strict=True))
        raise SpanscoreError(
            f"It is not clear which destination {min(unclaimed)} is for, and a key must not go to "
            f"the wrong one. Use {choices}."
        )
    return list(map(Destination, names, variables, addresses, map(_headers, variables)))


def _headers(variable: str) -> dict[str, str]:
    headers = headers_in(variable)
    if name := next(filter(headers.__contains__, _OURS_TO_SET), None):
        raise SpanscoreError(f"{variable}: leave out {name}, which follows from the request.")
    return headers
