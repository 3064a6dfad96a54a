"""Taking the spans and log records that are made in this process, whichever provider makes them.

An agent may keep its provider to itself, or make it in the middle of a call, so no processor could
be added to it in time. The SDK's own fan-out to processors is tapped instead.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from opentelemetry import context, trace
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.logs import _internal as logs
from opentelemetry.sdk import trace as sdk_trace
from opentelemetry.sdk.logs import _internal as sdk_logs
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from spanscore.evals.targets.calls import Call
from spanscore.evals.targets.inbox import Inbox
from spanscore.evals.wording import describe
from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.signals import LOGS, TRACES, Signal

NO_SPANS = (
    "Make its spans with OpenTelemetry's API or an instrumentation library, in this process, "
    "and leave OTEL_SDK_DISABLED and OTEL_TRACES_SAMPLER unset."
)

_UNDER_WAY: ContextVar[tuple[Inbox, Call] | None] = ContextVar("the call under way", default=None)
_listening: list[Inbox] = []


@contextmanager
def capturing(inbox: Inbox) -> Iterator[None]:
    _tap()
    with ExitStack() as undo:
        undo.enter_context(_stand_in(trace, "_TRACER_PROVIDER", _tracer_provider))
        undo.enter_context(_stand_in(logs, "_LOGGER_PROVIDER", _logger_provider))
        _listening.append(inbox)
        undo.callback(_listening.remove, inbox)
        yield


@contextmanager
def inside(call: Call, inbox: Inbox) -> Iterator[None]:
    """Run code in a call's trace context."""
    parent = TraceContextTextMapPropagator().extract({"traceparent": call.traceparent})
    with ExitStack() as undo:
        undo.callback(_UNDER_WAY.reset, _UNDER_WAY.set((inbox, call)))
        undo.callback(context.detach, context.attach(parent))
        yield


@contextmanager
def _stand_in(api: Any, variable: str, provider: Callable[[], object]) -> Iterator[None]:
    """A global provider while there is none. The public setter would refuse the agent's own."""
    if stands_in := getattr(api, variable) is None:
        setattr(api, variable, provider())
    try:
        yield
    finally:
        if stands_in and getattr(api, variable) is provider():
            setattr(api, variable, None)


@cache
def _tracer_provider() -> object:
    return sdk_trace.TracerProvider()


@cache
def _logger_provider() -> object:
    provider = sdk_logs.LoggerProvider()
    provider.add_log_record_processor(_Idle())
    return provider


class _Idle(sdk_logs.LogRecordProcessor):
    """A provider with no processor makes no log records."""

    def on_emit(self, log_record: object) -> None: ...

    def shutdown(self, timeout_millis: float = 0, **_: object) -> None: ...

    def force_flush(self, timeout_millis: float = 0) -> bool:
        return True


@cache
def _tap() -> None:
    for spans in (sdk_trace.SynchronousMultiSpanProcessor, sdk_trace.ConcurrentMultiSpanProcessor):
        _follow(spans, "on_end", TRACES, encode_spans)
    for records in (
        sdk_logs.SynchronousMultiLogRecordProcessor,
        sdk_logs.ConcurrentMultiLogRecordProcessor,
    ):
        _follow(records, "on_emit", LOGS, encode_logs)


def _follow(fan_out: type, method: str, signal: Signal, encode: Callable[[Any], Any]) -> None:
    """After the agent's own processors, which may add to a record or redact it."""
    original = getattr(fan_out, method)

    @wraps(original)
    def tapped(self: object, record: object) -> None:
        original(self, record)
        inbox, call = _UNDER_WAY.get() or (None, None)
        # An instrumented client also makes spans of a judge's calls, on spanscore's own threads.
        if not inbox and threading.current_thread().name.startswith("spanscore-"):
            return
        for listener in [inbox] if inbox else _listening.copy():
            try:
                decoded = decode_protobuf(signal, encode([record]).SerializeToString())
            except Exception as error:
                listener.fault = describe(error)
            else:
                listener.put(decoded.batch, call)

    setattr(fan_out, method, tapped)
