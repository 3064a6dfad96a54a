import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from spanscore.demo.traffic import send_traffic
from tests.server import Server, eventually

SENDER = """
import sys, threading
from spanscore.demo.traffic import send_traffic
stop = threading.Event()
threading.Thread(target=lambda: (sys.stdin.read(), stop.set())).start()
send_traffic(sys.argv[1], stop)
"""


@pytest.fixture(scope="module")
def bystander():
    """A server that the demo has no business with. It notes what it is sent, and is always busy."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(503)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, bystander):
    """A collector with the demo's traffic, sent from a shell that is set up for another agent."""
    elsewhere = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "HTTP_PROXY", "http_proxy", "ALL_PROXY"]
    environment = {
        **os.environ,
        **dict.fromkeys(elsewhere, bystander.url),
        "NO_PROXY": "",
        "no_proxy": "",
        "OTEL_SDK_DISABLED": "true",
        "OTEL_TRACES_SAMPLER": "always_off",
        "OTEL_SERVICE_NAME": "another-agent",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
        "OTEL_EXPORTER_OTLP_HEADERS": "content-encoding=br",
    }
    with Server(tmp_path_factory.mktemp("demo") / "store.duckdb") as server:
        with subprocess.Popen(
            [sys.executable, "-c", SENDER, server.url],
            env=environment,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as sender:
            server.wait_for("SELECT count(*) >= 598 FROM traces", [[True]])
            assert sender.communicate(timeout=60) == (None, b"")
        assert sender.returncode == 0
        assert bystander.requests == []
        server.wait_until_scored()
        yield server


def test_each_planted_fault_is_found_and_nothing_else_fails(server):
    assert server.rows("""
        SELECT DISTINCT attributes->>'demo.fault', stage, outcome FROM scored_spans
        WHERE outcome IN ('failed', 'error') ORDER BY ALL""") == [
        ["cut_off", "not-cut-off", "failed"],
        ["empty_answer", "has-answer", "failed"],
        ["failing_tool", "no-errors", "failed"],
        ["invented_argument", "valid-arguments", "failed"],
        ["invented_tool", "known-tools", "failed"],
        ["invented_tool", "no-errors", "failed"],
        ["loop", "no-loops", "failed"],
    ]
    [[planted, found, traces]] = server.rows("""
        SELECT count(DISTINCT trace_id) FILTER ((attributes->>'demo.fault') IS NOT NULL),
            count(DISTINCT trace_id) FILTER (outcome = 'failed'), count(DISTINCT trace_id)
        FROM scored_spans WHERE (resource->>'service.version') = '1.4.0'""")
    assert planted == found
    assert 1 / 9 < planted / traces < 1 / 5


def test_the_history_fills_an_hour_and_nothing_ends_in_the_future(server):
    assert server.rows("""
        SELECT count(DISTINCT date_trunc('minute', start_time)) BETWEEN 58 AND 62,
            max(end_time) BETWEEN now() - INTERVAL 3 MINUTES AND now()
        FROM spans""") == [[True, True]]


def test_every_trace_is_understood_and_says_that_it_is_made_up(server):
    assert server.rows("""
        SELECT DISTINCT service, complete, truncated, input LIKE '%?', cost_usd > 0 FROM traces
    """) == [["support-bot", True, False, True, True]]
    assert server.rows("SELECT count(DISTINCT session_id) < count(*) FROM traces") == [[True]]
    assert server.rows("""
        SELECT DISTINCT kind, (resource->>'demo.notice') LIKE '%made up%' FROM spans ORDER BY 1
    """) == [[kind, True] for kind in ("AGENT", "LLM", "RETRIEVER", "TOOL")]


def test_it_stops_without_retrying_a_server_that_is_going_away(bystander, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "another-agent")
    stop = Event()
    sender = Thread(target=send_traffic, args=(bystander.url, stop))
    sender.start()
    eventually(lambda: bool(bystander.requests), True)
    stop.set()
    sender.join(30)
    assert not sender.is_alive()
    assert os.environ["OTEL_SERVICE_NAME"] == "another-agent"
    bystander.requests.clear()
