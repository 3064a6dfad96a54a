"""The OpenTelemetry SDK, set up for the demo alone."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import requests
from opentelemetry.trace import Tracer

from spanscore.errors import SpanscoreError
from spanscore.otlp.addresses import GRPC, Discretion, parse_address, shown
from spanscore.otlp.clients import Failure, HttpClient
from spanscore.otlp.signals import TRACES
from spanscore.tokens import Role, bearing, token_for

RESOURCE = {
    "service.name": "support-bot",
    "service.version": "1.4.0",
    "deployment.environment.name": "demo",
    "demo.notice": "This traffic is made up. No model was called.",
}


def check_server(url: str) -> None:
    """Send it an empty request. The SDK would only log a refusal, again and again."""
    if not (address := parse_address(url)) or address.scheme in GRPC:
        raise SpanscoreError("The address to send to must look like http://localhost:4318.")
    try:
        with closing(HttpClient(address, direct=True)) as client:
            client.export(TRACES, b"", _headers())
    except Failure as failure:
        said = Discretion(address, _headers()).fit_to_print(failure.message)
        raise SpanscoreError(f"Cannot send spans to {shown(address)}: {said}") from None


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

        endpoint = url.rstrip("/").removesuffix(TRACES.path) + TRACES.path
        exporter = OTLPSpanExporter(endpoint, headers=_headers(), session=session)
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


def _headers() -> dict[str, str]:
    return bearing(token_for(Role.INGEST))


@contextmanager
def _without_otel_variables() -> Iterator[None]:
    """They are meant for the user's own agent, and arguments cannot override all of them."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
