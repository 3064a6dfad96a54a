"""Sends records to any OTLP endpoint."""

import os
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.otlp.addresses import EXAMPLES, Discretion, headers_in, parse_address, shown
from spanscore.otlp.clients import Failure, connect, rejections
from spanscore.otlp.encode import request_body
from spanscore.otlp.limits import MIB
from spanscore.otlp.signals import LOGS, TRACES, Signal
from spanscore.tokens import CHALLENGE, Role, bearing, token_for
from spanscore.trace.records import Batch

MAX_RECORDS = 512
MAX_BYTES = 3 * MIB  # gRPC servers take 4 MiB unless told otherwise
_FIRST_CONTACT_SECONDS = 2  # An address that has never answered is most likely mistyped.


def send(batches: Iterable[Batch], url: str, *, retry_seconds: float = 60) -> Iterator[int]:
    """Yield the number of records acknowledged by each request.

    A request that fails for good raises SpanscoreError at once. If the server only rejects some
    records, or takes no logs, the rest is sent first and the error comes at the end.
    """
    lost: Counter[Signal] = Counter()
    reasons: dict[Signal, str] = {}
    with closing(_Endpoint(url, retry_seconds)) as endpoint:
        for signal, body, count in (each for batch in batches for each in _requests(batch)):
            try:
                rejected, reason = rejections(signal, endpoint.deliver(signal, body), count)
            except Failure as failure:
                if not (signal is LOGS and failure.no_such_signal):
                    raise SpanscoreError(
                        f"Cannot send {signal.noun}s to {endpoint.name}: "
                        f"{endpoint.fit_to_print(failure.message)}"
                    ) from None
                rejected, reason = count, f"it takes no logs ({failure.message})"
            if rejected:
                lost[signal] += rejected
                reasons.setdefault(signal, endpoint.fit_to_print(reason))
            yield count - rejected
    if lost:
        raise SpanscoreError(
            "\n".join(
                f"{endpoint.name} rejected {signal.counted(count)}: {reasons[signal]}"
                for signal, count in lost.items()
            )
        )


def _requests(batch: Batch) -> Iterator[tuple[Signal, bytes, int]]:
    for start in range(0, len(batch.logs), MAX_RECORDS):
        yield from _within_size(LOGS, batch.logs[start : start + MAX_RECORDS])
    for start in range(0, len(batch.spans), MAX_RECORDS):
        yield from _within_size(TRACES, batch.spans[start : start + MAX_RECORDS])


def _within_size(signal: Signal, records: list[Any]) -> Iterator[tuple[Signal, bytes, int]]:
    body = request_body(signal, records)
    if len(body) <= MAX_BYTES or len(records) == 1:
        yield signal, body, len(records)
        return
    step = max(1, len(records) * MAX_BYTES // len(body) * 3 // 4)
    del body
    for start in range(0, len(records), step):
        yield from _within_size(signal, records[start : start + step])


class _Endpoint:
    def __init__(self, url: str, retry_seconds: float) -> None:
        if not (address := parse_address(url)):
            raise SpanscoreError(f"The address to send to must look like {EXAMPLES}.")
        self._address, self.name = address, shown(address)
        self._headers = {signal: _headers(signal) for signal in (TRACES, LOGS)}
        self.fit_to_print = Discretion(address, *self._headers.values()).fit_to_print
        self._client = connect(address)
        self._retry_seconds = retry_seconds
        self._has_answered = False

    def deliver(self, signal: Signal, body: bytes) -> Any:
        started, backoff = time.monotonic(), 0.25
        while True:
            try:
                reply = self._client.export(signal, body, self._headers[signal])
            except Failure as failure:
                self._has_answered |= not failure.unreachable
                if CHALLENGE in failure.message and self._take_up_token(signal):
                    continue
                patience = self._retry_seconds if self._has_answered else _FIRST_CONTACT_SECONDS
                wait = max(backoff * random.uniform(0.8, 1.2), failure.retry_after)
                if not failure.retryable or time.monotonic() + wait > started + patience:
                    raise
                time.sleep(wait)
                backoff = min(2 * backoff, 5)
            else:
                self._has_answered = True
                return reply

    def close(self) -> None:
        self._client.close()

    def _take_up_token(self, signal: Signal) -> bool:
        """Only once spanscore has asked for it, so that another backend never sees it."""
        headers = self._headers[signal]
        if "authorization" in headers or not (token := token_for(Role.INGEST)):
            return False
        headers |= bearing(token)
        self.fit_to_print = Discretion(self._address, *self._headers.values()).fit_to_print
        return True


def _headers(signal: Signal) -> dict[str, str]:
    variable = f"OTEL_EXPORTER_OTLP_{signal.name.upper()}_HEADERS"
    return headers_in(variable if variable in os.environ else "OTEL_EXPORTER_OTLP_HEADERS")
