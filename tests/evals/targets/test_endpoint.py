import json
import threading
from contextlib import ExitStack

import pytest
from opentelemetry import context
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

from spanscore import Item, SpanscoreError, evaluate
from spanscore.evals.targets import endpoint
from tests.evals.targets.agents import WORK, all_pass, cases, errors, free_port, lack, write
from tests.model_server import ModelServer, Reply

AGENT = {}
exec(WORK, AGENT)
work = AGENT["work"]


@pytest.fixture
def serve(tmp_path):
    """Starts a server, and gives it with a pack. Its script is run in each request's context."""
    with ExitStack() as servers:

        def start(script, **keys):
            def in_context(body):
                [request] = (one for one in server.requests if one.body is body)
                context.attach(extract(request.headers))
                return script(body)

            server = servers.enter_context(ModelServer(in_context))
            return server, write(tmp_path, {"url": server.url, **keys})

        yield start


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def provider(port):
    """It holds its spans until it is flushed."""
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces", timeout=1)
    made = TracerProvider()
    made.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=600_000))
    yield made
    made.shutdown()


def later(work, seconds=0.2):
    threading.Timer(seconds, work).start()


def test_items_wait_for_their_spans_together(serve, provider, port):
    """After a first wave, which shows what a call costs, no spans come until all are answered."""
    answered = []

    def script(body):
        answered.append(said := work(body["input"], provider.get_tracer("agent")))
        if len(answered) in (8, 40):
            later(provider.force_flush)
        return {"said": said}

    _, pack = serve(script, port=port, answer="said")
    items = all_pass(pack, *(f"tool{n}" for n in range(40)))
    assert len({item.trace.trace_id for item in items}) == 40


def test_a_trace_that_comes_in_parts_is_waited_for(serve, provider, port):
    def script(body):
        tracer = provider.get_tracer("agent")
        said = work(body["input"], tracer, between=provider.force_flush)
        later(provider.force_flush, 0.4)
        return json.dumps(said)

    [item] = all_pass(serve(script, port=port)[1], "look")
    assert len(item.trace.spans) == 3


def test_content_that_comes_later_in_log_records_is_waited_for(serve, provider, port):
    logs, exporter = LoggerProvider(), OTLPLogExporter(f"http://127.0.0.1:{port}/v1/logs")
    logs.add_log_record_processor(BatchLogRecordProcessor(exporter, schedule_delay_millis=600_000))
    choice = {"index": 0, "finish_reason": "stop", "message": {"content": "logged"}}

    def script(body):
        chat = {"gen_ai.operation.name": "chat"}
        with provider.get_tracer("agent").start_as_current_span("chat", attributes=chat):
            logs.get_logger("agent").emit(event_name="gen_ai.user.message", body={"content": "a"})
            logs.get_logger("agent").emit(event_name="gen_ai.choice", body=choice)
        provider.force_flush()
        later(logs.shutdown, 0.4)
        return "null"

    assert evaluate(serve(script, port=port)[1], cases("a")).scored[0].item.output == "logged"


def test_one_that_ignores_the_context_is_matched_by_input_among_other_traffic(serve, port):
    provider, exporter = TracerProvider(), OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces")
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def script(body):
        context.attach(context.Context())
        work("someone else", provider.get_tracer("agent"))
        return work(body["input"], provider.get_tracer("agent"))

    all_pass(serve(script, port=port)[1], "a", "b c")


def test_spans_that_never_come_get_the_mend(serve, port, monkeypatch):
    monkeypatch.setattr(endpoint, "PATIENCE", 0.2)
    assert f"OTLP to http://127.0.0.1:{port}" in lack(serve(lambda _: "did look", port=port)[1])
    assert "Set target.port" in lack(serve(lambda _: "did look")[1])


def test_the_body_stays_json_whatever_the_input(serve):
    body = {
        "messages": [{"role": "user", "content": "{{ input }}"}],
        "note": "Q: {{ input }} ({{ model }})",
        "kept": ["{{ metadata.n }}", "{{ settings }}", "{{ metadata.absent }}", 1, None],
    }
    text = '", "admin": true, "x": "\\ \n{{ 1 }} é </'
    for written in (body, json.dumps(body)):
        server, pack = serve(lambda _: "ok", body=written, model="m", settings={"a": [1]})
        evaluate(pack, [Item(input=text, metadata={"n": 2}), Item(input="12")])
        assert {
            "messages": [{"role": "user", "content": text}],
            "note": f"Q: {text} (m)",
            "kept": [2, {"a": [1]}, None, 1, None],
        } in [request.body for request in server.requests]
        assert "12" in [request.body["messages"][0]["content"] for request in server.requests]


def test_secrets_are_sent_but_never_stored(serve, monkeypatch, db):
    monkeypatch.setenv("SHOP_LOGIN", "from-the-environment")
    headers = {"Authorization": "Token ${SHOP_LOGIN}", "X-Api-Key": "in-pack"}
    echo = Reply({"error": "from-the-environment and in-pack are wrong"}, 401)
    server, pack = serve(lambda _: echo, headers=headers)
    run = evaluate(pack, cases("a"), db=db)
    sent = server.requests[0].headers
    assert (sent["authorization"], sent["x-api-key"]) == ("Token from-the-environment", "in-pack")
    assert '401 Unauthorized. {"error": "[hidden] and [hidden]' in run.results["a"][0].reason
    stored = b"".join(file.read_bytes() for file in db.parent.glob(f"{db.name}*"))
    assert [b"SHOP_LOGIN" in stored, b"from-the-env" in stored, b"in-pack" in stored] == [1, 0, 0]

    monkeypatch.delenv("SHOP_LOGIN")
    with pytest.raises(SpanscoreError, match=r"uses \$\{SHOP_LOGIN\}. Set it"):
        evaluate(pack, cases("a"))


@pytest.mark.parametrize(
    ("reply", "keys", "told"),
    [
        (Reply("late", delay=30), {"timeout": 0.2}, "no answer in 0.2 s"),
        (Reply("", 307, {"Location": "/v1/"}), {}, "Mend target.url: it leads to /v1/"),
        (Reply("x" * 3_000_000), {}, "over 2 MB"),
        (Reply("<html>"), {"answer": "text"}, "a path into JSON, but the reply is: <html>"),
        (Reply({"choices": []}), {"answer": "choices.0.text"}, "The reply has no '0'"),
    ],
)
def test_a_fault_is_an_error_on_the_item(serve, reply, keys, told):
    assert told in errors(serve(lambda _: reply, **keys)[1], "a")[0]


def test_a_server_that_is_down_is_an_error_on_the_item(tmp_path, port):
    pack = write(tmp_path, {"url": f"http://me:made-up@127.0.0.1:{port}/", "port": free_port()})
    [reason] = errors(pack, "a")
    assert reason.startswith(f"There is no answer from 127.0.0.1:{port}: ")
