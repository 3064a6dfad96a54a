"""Live scores as events."""

import json
import time

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as convention

from spanscore.analysis.forwarding import scores
from spanscore.evals import rows
from spanscore.evals.evaluation_events import EVENT
from spanscore.store.api import Changes, Superseded
from spanscore.store.rows import ScoreRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.agents import log, trace_id, whole
from tests.server import eventually

ROOT, TOOL = f"{1:016x}", f"{3:016x}"


@pytest.fixture
def score(store):
    """Saves scores of one trace as live scoring does, in place of those before."""
    store.ingest(Batch(whole()))

    def save(*changed, run_id="live-1"):
        [stored] = store.read_some([trace_id(1)])
        changes = rows.extraction([Trace(stored.records)])
        changes.revisions, changes.superseded = {trace_id(1): stored.revision}, [Superseded(run_id)]
        plain = dict.fromkeys(ScoreRow._fields) | {
            "run_id": run_id,
            "pack": "p",
            "pack_version": "1",
            "stage": "polite",
            "repeat": 0,
            "item_id": trace_id(1),
            "trace_id": trace_id(1),
            "scored_ns": time.time_ns(),
            "outcome": "passed",
            "score": 1.0,
            "reason": "Why.",
        }
        changes.scores = [ScoreRow(**plain | fields) for fields in changed]
        store.save(changes)

    return save


def events(backend):
    said = [(json.loads(one.attributes), one) for one in backend.taken.logs]
    return {
        attributes[convention.GEN_AI_EVALUATION_NAME]: (attributes, one) for attributes, one in said
    }


def values(backend):
    key = convention.GEN_AI_EVALUATION_SCORE_VALUE
    return [json.loads(one.attributes)[key] for one in backend.taken.logs]


def test_each_outcome_is_told_as_the_convention_asks(backend, forward, score):
    forward(scores_to=[backend.url])
    score({"stage": "of a run"}, run_id="run-1")
    score(
        {"stage": "passed"},
        {"stage": "failed", "outcome": "failed", "score": 0.0, "span_id": TOOL},
        {"stage": "skipped", "outcome": "skipped", "score": None, "skipped_for": "evidence"},
        {"stage": "error", "outcome": "error", "score": None},
        {"stage": "session", "trace_id": None, "item_id": "s", "session_id": "s"},
    )
    eventually(lambda: len(backend.taken.logs), 5)
    assert {
        name: (
            one.span_id,
            said.get(convention.GEN_AI_EVALUATION_SCORE_LABEL),
            said.get(convention.GEN_AI_EVALUATION_SCORE_VALUE),
            said.get("error.type"),
        )
        for name, (said, one) in events(backend).items()
    } == {
        "passed": (ROOT, "pass", 1.0, None),
        "failed": (TOOL, "fail", 0.0, None),
        "skipped": (ROOT, "skipped", None, None),
        "error": (ROOT, None, None, "scorer_error"),
        "session": (None, "pass", 1.0, None),
    }
    said, one = events(backend)["passed"]
    assert (one.event_name, one.trace_id) == ("gen_ai.evaluation.result", trace_id(1))
    assert said[convention.GEN_AI_EVALUATION_EXPLANATION] == "Why."
    assert events(backend)["session"][0][convention.GEN_AI_CONVERSATION_ID] == "s"
    assert not backend.taken.spans


def test_a_score_goes_again_only_if_it_has_changed(backend, forward, score):
    for value, sent in ((1, [1]), (1, [1]), (0.5, [1, 0.5]), (0.5, [1, 0.5]), (1, [1, 0.5, 1])):
        running = forward(scores_to=[backend.url])
        score({"score": value})
        running.close()  # which sends what is left
        assert values(backend) == sent


def test_a_score_that_each_answer_changes_is_given_up(store, backend, forward, score, monkeypatch):
    monkeypatch.setattr(scores, "MOST_VERSIONS", 3)

    def answer(path, batch):
        count = len(backend.requests)
        store.ingest(Batch(logs=[log(time=count)._replace(event_name=EVENT)]))
        score({"score": count / 100})

    backend.answer = answer
    running = forward(scores_to=[backend.url])
    score({})
    eventually(lambda: running.figure("dropped_total", reason="loop"), 1)
    assert len(backend.requests) == 3


def test_scores_wait_for_a_backend_that_takes_no_logs(backend, forward, score):
    backend.answer = lambda path, _: (405, b"", {}) if path == "/v1/logs" else None
    running = forward(scores_to=[backend.url])
    score({})
    eventually(lambda: len(running.warnings()), 1)
    assert "It must take OTLP logs" in running.warnings()[0]
    backend.answer = lambda *_: None
    eventually(lambda: values(backend), [1])


def test_a_deleted_score_is_reported_and_a_superseded_one_is_not(store, backend, forward, score):
    forward(scores_to=[backend.url]).close()
    score({"score": 0.5})
    score({})
    store.save(Changes(deleted_traces=[trace_id(1)]))
    running = forward(scores_to=[backend.url])
    eventually(lambda: running.figure("dropped_total", reason="deleted"), 1)
    assert not backend.requests
