import inspect
import os
import socket
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import CollectorRegistry

from spanscore.analysis.forwarding import Forwarder, Forwarding, route
from spanscore.analysis.forwarding.destinations import HEADERS
from spanscore.otlp.decoded import Decoded
from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.signals import LOGS, TRACES
from spanscore.store.local import LocalStore
from spanscore.trace.records import Batch


class Backend(ThreadingHTTPServer):
    """Takes OTLP, unless `answer(path, batch)` gives a status, a body and headers instead."""

    daemon_threads = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.taken, self.requests = Batch(), []
        self.answer = lambda path, batch: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def numbers(self):
        return sorted(int(span.span_id, 16) for span in self.taken.spans)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        batch = decode_protobuf(LOGS if "/v1/logs" in self.path else TRACES, body, Decoded()).batch
        self.server.requests.append((self.path, self.headers, batch))
        if not (answer := self.server.answer(self.path, batch)):
            self.server.taken.extend(batch)
        status, said, headers = answer or (200, b"", {})
        self.send_response(status)
        for header in {"content-length": len(said), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(said)

    def log_message(self, *words):
        pass


class Running:
    """A forwarder, with what its operator is told."""

    def __init__(self, store, spans_to=(), scores_to=()):
        self.registry = CollectorRegistry()
        forwarder = Forwarder(store, Forwarding(spans_to, scores_to), self.registry)
        self.close, self.warnings = forwarder.close, forwarder.warnings

    def figure(self, name, **labels):
        return sum(
            sample.value
            for metric in self.registry.collect()
            for sample in metric.samples
            if sample.name == f"spanscore_forward_{name}"
            and labels.items() <= sample.labels.items()
        )


@pytest.fixture(autouse=True)
def _quick_and_with_no_headers(monkeypatch):
    monkeypatch.setattr(route, "GATHERING_SECONDS", 0.03)
    monkeypatch.setattr(route, "FIRST_PAUSE_SECONDS", 0.02)
    for name in [name for name in os.environ if name.startswith(HEADERS)]:
        monkeypatch.delenv(name)


@pytest.fixture
def store(request, db):
    """In memory, which is quicker, unless the test looks at the file."""
    on_disk = "db" in inspect.signature(request.function).parameters
    with closing(LocalStore(db if on_disk else None)) as opened:
        yield opened


@pytest.fixture
def backend():
    with closing(Backend()) as started:
        yield started


@pytest.fixture
def nobody_listening():
    """Holds a port, and refuses connections to it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.fixture
def forward(store, backend):  # which has to outlast it
    with ExitStack() as started:
        yield lambda *spans_to, scores_to=(): started.enter_context(
            closing(Running(store, spans_to, scores_to))
        )
