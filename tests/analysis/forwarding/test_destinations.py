"""Addresses, and the keys that go with them."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from prometheus_client import generate_latest

from spanscore.analysis.forwarding import Forwarding
from spanscore.analysis.forwarding.destinations import HEADERS
from spanscore.errors import SpanscoreError
from spanscore.otlp.signals import TRACES
from spanscore.trace.records import Batch
from tests.analysis.forwarding.conftest import Backend
from tests.server import eventually
from tests.support import span
from tests.web.access.guarded import certificate

KEY = "sk-lf-0123456789"
LOGIN = base64.b64encode(f"pk-lf-1:{KEY}".encode()).decode()


@pytest.mark.parametrize(
    ("url", "headers", "authorization"),
    [
        ("http://{}", f"Authorization=Basic%20{LOGIN}, x-team=a b", f"Basic {LOGIN}"),
        (f"http://pk-lf-1:{KEY}@{{}}", "", f"Basic {LOGIN}"),
        (f"http://{{}}/?key={KEY}", "", None),
    ],
)
def test_a_key_is_sent_and_never_stored_or_shown(
    db, store, backend, forward, monkeypatch, caplog, url, headers, authorization
):
    monkeypatch.setenv(HEADERS, headers)
    backend.answer = lambda *_: (401, f"\x1b[2J{KEY} is not {authorization}".encode(), {})
    running = forward(url.format(backend.url.removeprefix("http://")))
    store.ingest(Batch([span(1)]))
    eventually(lambda: len(running.warnings()), 1)
    path, sent, _ = backend.requests[0]
    assert sent["authorization"] == authorization
    assert authorization or path == f"/v1/traces?key={KEY}"
    assert f"Check the key in {HEADERS}" in running.warnings()[0]
    running.close()
    files = b"".join(file.read_bytes() for file in db.parent.iterdir() if file.is_file())
    assert backend.url.encode() in files
    told = f"{running.warnings()[0]} {caplog.text} {generate_latest(running.registry)}"
    for secret in (KEY, LOGIN):
        assert secret not in told
        assert secret.encode() not in files
    assert "\x1b" not in told


def test_each_backend_gets_only_its_own_key(store, backend, forward, monkeypatch):
    monkeypatch.setenv(f"{HEADERS}_2", f"authorization={KEY}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=the agent's")
    with closing(Backend()) as second:
        running = forward(backend.url, second.url)
        store.ingest(Batch([span(1)]))
        eventually(lambda: running.figure("sent_total"), 2)
    assert [one.requests[0][1]["authorization"] for one in (backend, second)] == [None, KEY]


def test_a_proxy_is_not_taken_to_this_machine(store, backend, forward, monkeypatch):
    with closing(Backend()) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        forward(backend.url, "http://backend.invalid")
        store.ingest(Batch([span(1)]))
        eventually(lambda: (backend.numbers(), proxy.numbers()), ([1], [1]))
    assert [path for path, *_ in proxy.requests] == ["http://backend.invalid/v1/traces"]


def test_grpc_over_tls_needs_a_certificate_that_is_trusted(store, forward, tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    keys = []

    def export(body, context):
        keys.append(dict(context.invocation_metadata())["k"])
        return b""

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    handlers = [grpc.method_handlers_generic_handler(TRACES.grpc_service, methods)]
    server = grpc.server(ThreadPoolExecutor(1), handlers)
    tls = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())])
    url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', tls)}"
    server.start()
    monkeypatch.setenv(HEADERS, f"K={KEY}")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path, "another")[0]))
    with closing(forward(url)) as running:
        store.ingest(Batch([span(1)]))
        eventually(lambda: len(running.warnings()), 1)
    assert not keys
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(SpanscoreError, match="Check the variables"):
        forward(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    forward(url)
    eventually(lambda: keys, [KEY])
    server.stop(1).wait()


@pytest.mark.parametrize(
    ("urls", "variables", "said"),
    [
        (["localhost:6006"], {}, "address 1 must look like"),
        (["http://a", f"http://me:{KEY}@b:port"], {}, "address 2 must look like"),
        ([f"grpc://me:{KEY}@a:4317"], {}, "only a host and a port"),
        ([f"http://a?key={KEY}", "http://a"], {}, "twice"),
        (["http://a", "http://b"], {HEADERS: f"k={KEY}"}, f"{HEADERS}_2 for http://b"),
        (["http://a"], {f"{HEADERS}_2": f"k={KEY}"}, "not clear which destination"),
        (["http://a"], {HEADERS: f"Authorization: Bearer {KEY}"}, "entry 1 is malformed"),
        (["http://a"], {HEADERS: f"k={KEY}%0D%0Ax=y"}, "entry 1 is malformed"),
        (["http://a"], {HEADERS: "content-encoding=gzip"}, "leave out content-encoding"),
    ],
)
def test_a_slip_is_named_and_not_quoted(monkeypatch, urls, variables, said):
    for variable in variables.items():
        monkeypatch.setenv(*variable)
    with pytest.raises(SpanscoreError, match=said) as raised:
        Forwarding(urls)
    assert KEY not in str(raised.value)


def test_one_backend_for_spans_and_scores_has_one_key(monkeypatch):
    monkeypatch.setenv(HEADERS, f"k={KEY}")
    forwarding = Forwarding(["http://a/v1/traces", "http://a/"], ["http://a/v1/logs"])
    assert forwarding.spans_to == forwarding.scores_to
    assert [one.headers for one in forwarding.spans_to] == [{"k": KEY}]
