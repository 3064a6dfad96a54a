"""The one line that a Python agent needs in order to be a pack's `command`."""

import atexit
import os
from functools import cache


@cache
def adopt_trace() -> None:
    """Continue the trace in TRACEPARENT, export to the endpoint that is named, and flush at exit.

    Call it once, after any set-up of OpenTelemetry of your own. It loads nothing and changes
    nothing where the environment names no trace and no endpoint.
    """
    if os.environ.get("TRACEPARENT"):
        _continue_trace()
    if _exports("TRACES"):
        _export_spans()
    if _exports("LOGS"):  # some instrumentations put prompts and replies in log records
        _export_logs()


def _continue_trace() -> None:
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers = {name.lower(): os.environ.get(name, "") for name in ("TRACEPARENT", "TRACESTATE")}
    context.attach(TraceContextTextMapPropagator().extract(headers, context.get_current()))


def _exports(signal: str) -> bool:
    """Whether the environment asks for OTLP over HTTP."""

    def setting(name: str) -> str:
        general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
        return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or general

    wanted = "otlp" in (os.environ.get(f"OTEL_{signal}_EXPORTER") or "otlp")
    return wanted and bool(setting("ENDPOINT")) and setting("PROTOCOL") != "grpc"


def _is_a_target() -> bool:
    """Then even a provider that has an exporter gets ours. What comes twice is kept once."""
    return "SPANSCORE_ITEM_ID" in os.environ


def _export_spans() -> None:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    if is_new := isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    if isinstance(provider := trace.get_tracer_provider(), TracerProvider):
        if is_new or _is_a_target():
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        atexit.register(provider.force_flush)


def _export_logs() -> None:
    from opentelemetry import logs
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

    if is_new := not isinstance(logs.get_logger_provider(), LoggerProvider):
        logs.set_logger_provider(LoggerProvider())
    if isinstance(provider := logs.get_logger_provider(), LoggerProvider):
        if is_new or _is_a_target():
            provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
        atexit.register(provider.force_flush)
