"""Why a whole request is refused, and how each transport says so."""

from enum import Enum

from google.rpc import code_pb2

from spanscore.errors import SpanscoreError
from spanscore.otlp.limits import MIB

# Short, since Python's exporter drops a batch when told to wait past its own 10 s.
RETRY_AFTER_SECONDS = 1


class Cause(Enum):
    """A label for the counters, an HTTP status and a gRPC code."""

    UNREADABLE = "unreadable", 400, code_pb2.INVALID_ARGUMENT
    UNAUTHENTICATED = "unauthenticated", 401, code_pb2.UNAUTHENTICATED
    FORBIDDEN = "forbidden", 403, code_pb2.PERMISSION_DENIED
    WRONG_METHOD = "wrong_method", 405, code_pb2.UNIMPLEMENTED
    TOO_LARGE = "too_large", 413, code_pb2.RESOURCE_EXHAUSTED
    UNSUPPORTED = "unsupported", 415, code_pb2.INVALID_ARGUMENT
    INTERNAL = "internal", 500, code_pb2.INTERNAL
    # Of the statuses that mean "try again", 503 is the one that every exporter obeys.
    STALLED = "stalled", 503, code_pb2.UNAVAILABLE
    OVERLOADED = "overloaded", 503, code_pb2.UNAVAILABLE
    STORE_FAILED = "store_failed", 503, code_pb2.UNAVAILABLE

    def __init__(self, label: str, http_status: int, rpc_code: int) -> None:
        self.label = label
        self.http_status = http_status
        self.rpc_code = rpc_code
        self.retryable = http_status == 503


class Refusal(SpanscoreError):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def too_large(limit: int, when: str) -> Refusal:
    return Refusal(
        Cause.TOO_LARGE, f"the request is over {limit // MIB} MiB {when}; send smaller batches"
    )
