"""The OpenTelemetry SDK, set up for the demo alone."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import requests
from opentelemetry.trace import Tracer

RESOURCE = {
    "service.name": "support-bot",
    "service.version": "1.4.0",
    "deployment.environment.name": "demo",
    "demo.notice": "This traffic is made up. No model was called.",
}


@contextmanager
def tracer_for(url: str, version: str = RESOURCE["service.version"]) -> Iterator[Tracer]:
    """A tracer that exports to the OTLP/HTTP server at `url`, and to nothing else."""
    session = requests.Session()
    session.trust_env = False  # no proxy, no .netrc
    with _without_otel_variables():
        # The SDK reads some of the variables as it is imported.
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        exporter = OTLPSpanExporter(f"{url.rstrip('/')}/v1/traces", session=session)
        resource = Resource(RESOURCE | {"service.version": version})
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(
            BatchSpanProcessor(exporter, max_queue_size=8192, schedule_delay_millis=200)
        )
        tracer = provider.get_tracer("spanscore.demo")
    try:
        yield tracer
    finally:
        # The server may be closing too, so drop what is unsent rather than retry and complain.
        logger = logging.getLogger(OTLPSpanExporter.__module__)
        logger.disabled = True
        exporter.shutdown()  # type: ignore[no-untyped-call]
        provider.shutdown()
        logger.disabled = False


@contextmanager
def _without_otel_variables() -> Iterator[None]:
    """They are meant for the user's own agent, and arguments cannot override all of them."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
