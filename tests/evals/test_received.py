"""Other evaluators' results, which come as gen_ai.evaluation.result events."""

import json
from contextlib import closing
from itertools import permutations

import pytest

from spanscore.evals.evaluation_events import EVENT, results_in
from spanscore.store.local import LocalStore
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.agents import agent, llm, log, rows, whole, write_pack, write_traces
from tests.command import command
from tests.support import START_NS

RECEIVED = "SELECT stage, span_id, outcome, score FROM scores WHERE pack = 'received' ORDER BY ALL"
MODEL_CALL = f"{2:016x}"


def said(name="helpful", label=None, value=None, **more):
    attributes = {"name": name, "score.label": label, "score.value": value}
    return {f"gen_ai.evaluation.{k}": v for k, v in attributes.items() if v is not None} | more


def event(attributes, *, trace=1, span=1, time=0):
    return log(trace, None, time)._replace(
        span_id=span and f"{span:016x}", event_name=EVENT, attributes=json.dumps(attributes)
    )


def on_span(attributes):
    return json.dumps([{"name": EVENT, "time_unix_nano": START_NS, "attributes": attributes}])


@pytest.mark.parametrize(
    ("attributes", "outcome", "score"),
    [
        (said(label="pass", value=0.9), "passed", 0.9),
        (said(label=" PASSED"), "passed", None),
        (said(label="fail", value=4), "failed", 4),
        (said(label="Not relevant", value="0.25"), "failed", 0.25),
        (said(value=1.0), "skipped", 1.0),
        (said(value=0), "skipped", 0),
        (said(label="toxic"), "skipped", None),
        (said(label=True), "skipped", None),
        (said(value="NaN"), "skipped", None),
        (said(), "skipped", None),
        (said(label="not_evaluated", value=0), "skipped", None),
        (said(label="pass", value=1, **{"error.type": "timeout"}), "error", None),
        (said(None, "pass", 1), "error", None),
        (said(["a"], {"b": 1}, [2]), "error", None),
    ],
)
def test_only_a_label_gives_a_verdict(attributes, outcome, score):
    as_log, as_span_event = (
        Batch(whole(), [event(attributes)]),
        Batch([agent(events=on_span(attributes))]),
    )
    [result] = results_in(Trace(as_log))
    assert (result.outcome, result.score, result.span_id) == (outcome, score, None)
    assert result.reason
    assert results_in(Trace(as_span_event)) == [result]


def test_an_event_finds_its_span():
    spans = [agent(), llm()._replace(attributes='{"gen_ai.response.id":"r1"}')]
    events = [
        event(said("by parent", "fail"), span=2),
        event(said("by response", **{"gen_ai.response.id": "r1"}), span=None),
        event(said("of the trace"), span=None),
    ]
    found = results_in(Trace(Batch(spans, events)))
    assert [(one.span_id, one.blamed_span_id) for one in found] == [
        (MODEL_CALL, MODEL_CALL),
        (MODEL_CALL, None),
        (None, None),
    ]


def test_the_latest_counts_whatever_the_order():
    events = [event(said(value=value), time=time) for value, time in ((9, 1), (2, 5), (3, 5))]
    for order in permutations(events):
        assert [one.score for one in results_in(Trace(Batch(whole(), list(order))))] == [3]


@pytest.mark.parametrize(
    ("order", "level"),
    [(("run", "run", "replay"), "session"), (("replay", "replay", "run"), "trace")],
)
def test_a_file_gives_each_once(tmp_path, db, order, level):
    session = {"session.id": "s"}
    spans = [agent(more=session), llm(events=on_span(said("grounded", "fail", 0.1)))]
    file = write_traces(tmp_path / "t.jsonl", spans, [event(said(label="pass"))] * 2)
    stages = "[{name: answers, scorer: has_answer}]"
    pack = write_pack(tmp_path, f"{{name: p, select: {{level: {level}}}, pipeline: {stages}}}")
    for word in order:
        command(word, *([pack, file] if word == "run" else [file]), "--db", db)
        with closing(LocalStore(db)) as store:
            assert rows(store, RECEIVED) == [
                ["grounded", MODEL_CALL, "failed", 0.1],
                ["helpful", None, "passed", None],
            ]
            assert rows(store, "SELECT count(*) FROM runs WHERE pack = 'received'") == [[1]]
    command("reextract", "--all", "--db", db)
    assert command("show", "received", "--json", "--db", db).json["items"] == 1
