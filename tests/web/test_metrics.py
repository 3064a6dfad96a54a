"""/metrics, as Prometheus's own parser reads it."""

import json
import re
import time
from concurrent.futures import Future

import pytest
from prometheus_client import CollectorRegistry

from spanscore.evals.evaluation_events import EVENT
from spanscore.evals.live.driver import Limits
from spanscore.evals.live.scoring import LiveScoring
from spanscore.otlp.intake import Intake
from spanscore.store.api import Changes
from spanscore.store.rows import EvalCallRow
from spanscore.web import metrics
from tests.agents import agent, log, tool, whole, write_pack
from tests.server import Server, eventually, figures
from tests.support import ROOT

ODD = 'say "hi" \\ é'


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    pack = {"name": "p", "pipeline": [{"name": ODD, "scorer": "no_errors"}]}
    with Server(folder / "store.duckdb", "--pack", write_pack(folder, json.dumps(pack))) as server:
        yield server


@pytest.fixture
def figure(store, monkeypatch):
    monkeypatch.setattr("psutil.Process.children", lambda *_, **__: [])  # other tests' servers
    registry = CollectorRegistry()
    intake = Intake(lambda batch: Future(), registry=registry)
    metrics.add_metrics(registry, store, LiveScoring(store, Limits()), intake)
    return lambda name, **labels: registry.get_sample_value(f"spanscore_{name}", labels)


def call(model="m", **fields):
    texts = dict.fromkeys(("run_id", "stage", "item_id", "endpoint", "cache_key"), "x")
    rest = {"model": model, "repeat": 0, "cached": False, "started_ns": time.time_ns()}
    return EvalCallRow(**dict.fromkeys(EvalCallRow._fields) | texts | rest | fields)


def test_ingest_backlog_and_scores_are_counted(server):
    def outcomes():
        counts = figures(server)["spanscore_scores_total"]
        return [counts[outcome, "p", ODD] for outcome in ("passed", "failed", "skipped", "error")]

    assert outcomes() == [0, 0, 0, 0]
    server.send([*whole(1), *whole(2), agent(3), tool(3, status="ERROR"), tool(4)], [log()])
    eventually(outcomes, [2, 1, 0, 0])
    eventually(lambda: figures(server)["spanscore_backlog_traces"], {(): 1})  # it has no root
    found = figures(server)
    assert found["spanscore_spans_accepted_total"] == {(): 9}
    assert found["spanscore_logs_accepted_total"] == {(): 1}
    assert found["spanscore_lane_backlog"] == {("main",): 1}
    assert 0 < found["spanscore_lane_oldest_seconds"]["main",] < 60
    assert found["spanscore_memory_bytes"][()] > 10**7


def test_senders_cannot_make_series_without_end(server):
    said = ({"gen_ai.evaluation.name": f"{n} " + "x" * 500} for n in range(200))
    server.send(
        whole(5), [log(5)._replace(event_name=EVENT, attributes=json.dumps(s)) for s in said]
    )

    def received():
        counts = figures(server)["spanscore_scores_total"].items()
        return {stage: n for (*of, stage), n in counts if of == ["skipped", "received"]}

    eventually(lambda: sum(received().values()), 200)
    assert len(received()) == 51
    assert received()["(other)"] == 150
    assert max(map(len, received())) == 100


def test_every_metric_is_in_the_docs(server):
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "neighbours.md").read_text()))
    served = re.findall(r"^# TYPE (spanscore_\w+)", server.http.get("/metrics").text, re.MULTILINE)
    assert served
    assert set(served) <= documented


def test_model_calls_count_once_from_the_start(store, figure, monkeypatch):
    calls = [call(cost_usd=0.25), call(), call(cached=True, cost_usd=0.25), call(error="no")]
    store.save(Changes(eval_calls=[*calls, call(started_ns=1, cost_usd=9.0)]))
    for longest_call_ns in (10**12, 0, 0):
        monkeypatch.setattr(metrics, "_LONGEST_CALL_NS", longest_call_ns)
        results = ("answered", "cached", "error")
        assert [figure("model_calls_total", model="m", result=r) for r in results] == [2, 1, 1]
        assert figure("model_cost_usd_total", model="m") == 0.25
        assert figure("model_unpriced_calls_total", model="m") == 1
    store.save(Changes(eval_calls=[call(f"m{number}") for number in range(60)]))
    assert figure("model_calls_total", model="(other)", result="answered") == 11


def test_what_the_store_cannot_tell_is_left_out(store, figure):
    assert (figure("store_up"), figure("backlog_traces")) == (1, 0)
    store.close()
    assert (figure("store_up"), figure("backlog_traces")) == (0, None)
