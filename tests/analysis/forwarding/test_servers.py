"""Two real collectors that forward everything to each other, and one of them to itself too."""

import socket
import time
from contextlib import ExitStack

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context

from tests.agents import agent, log, tool, write_pack
from tests.server import Server, eventually, figures

PACK = "{name: %s, pipeline: [{name: tools, scorer: no_errors, span_kind: TOOL}]}"
SCORES = "SELECT pack, stage, outcome, score, blamed_span_id FROM scores ORDER BY ALL"
TOOL = f"{3:016x}"


def evaluate_with_the_sdk(url):
    provider = LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(f"{url}/v1/logs")))
    provider.get_logger("evaluator").emit(
        event_name="gen_ai.evaluation.result",
        context=set_span_in_context(NonRecordingSpan(SpanContext(1, 1, is_remote=True))),
        attributes={
            "gen_ai.evaluation.name": "relevance",
            "gen_ai.evaluation.score.value": 4.0,
            "gen_ai.evaluation.score.label": "relevant",
        },
    )
    provider.shutdown()


def test_collectors_in_a_ring_agree_and_fall_silent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as servers:

        def start(name, urls, *more):
            pack = write_pack(tmp_path, PACK % name, name=f"{name}.yaml")
            flags = [word for url in urls for word in ("--forward", url, "--forward-scores", url)]
            db = tmp_path / f"{name}.duckdb"
            return servers.enter_context(Server(db, "--pack", pack, *flags, *more))

        own = f"http://127.0.0.1:{port}"
        b = start("b", [own])
        a = start("a", [own, f"grpc://{b.grpc}"], "--port", port, "--redact-pattern", r"card \d+")
        assert f"It forwards scores to {own}, grpc://{b.grpc}." in a.output
        a.send([tool(status="ERROR"), agent(output="card 4111")], [log(), log(None)])
        evaluate_with_the_sdk(a.url)

        failed, relevant = ["failed", 0.0, TOOL], ["received", "relevance", "passed", 4.0, None]
        a.wait_for(SCORES, [["a", "tools", *failed], ["received", "b/tools", *failed], relevant])
        b.wait_for(SCORES, [["b", "tools", *failed], ["received", "a/tools", *failed], relevant])
        assert a.rows("FROM spans ORDER BY ALL") == b.rows("FROM spans ORDER BY ALL")
        assert "4111" not in str(b.rows("FROM spans"))

        def total(name):
            return sum(sum(figures(one)[f"spanscore_{name}"].values()) for one in (a, b))

        # Each has 2 spans, 3 log records, the other's event and a score, for 3 destinations in all.
        eventually(lambda: total("forward_sent_total"), 3 * 7)
        time.sleep(1.5)  # three turns of a loop, if there were one
        assert total("forward_sent_total") == 3 * 7
        assert total("forward_dropped_total") == 0
        assert [one.rows("SELECT count(*) FROM logs") for one in (a, b)] == [[[4]], [[4]]]
