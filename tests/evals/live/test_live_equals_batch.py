"""Whatever the order, split or repetition of the spans, live scoring ends where a run does."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spanscore
from tests.agents import KIND, trace_id, write_pack, write_traces
from tests.server import Server
from tests.support import span

PACK = """
    name: mixed
    select: {where: "span_count <> 3"}
    pipeline:
      - {name: errors, scorer: no_errors}
      - {name: tools, scorer: no_errors, span_kind: TOOL}
      - {name: loops, scorer: no_loops, config: {max_repeats: 1}}
      - {name: sampled, scorer: budget, config: {max_tokens: 100}, sample: 0.5}
      - {name: answer, scorer: has_answer, on_fail: stop}
      - {name: own, scorer: "checks.py:last_step"}
      - {name: after, scorer: fuzzy_match, config: {expected_output: "yes"}, run_if: not own.passed}
"""
SESSIONS = """
    name: talk
    select: {level: session, where: "trace_count <> 3"}
    pipeline:
      - {name: answer, scorer: has_answer}
      - {name: tools, scorer: no_errors, span_kind: TOOL}
      - {name: own, scorer: "checks.py:last_step"}
"""
CHECKS = """
    from spanscore import Score

    def last_step(item):
        spans = (item.session or item.trace).spans
        return Score(len(spans) % 2 == 0, blame=spans.last)
"""
trace_numbers = count(1)


@st.composite
def spans_of(draw, trace, sessions):
    size = draw(st.integers(1, 7))
    spans = []
    for number in range(1, size + 1):
        attributes = {
            KIND: draw(st.sampled_from(["AGENT", "LLM", "TOOL", "TOOL", None])),
            "tool.name": draw(st.sampled_from(["a", "b"])),
            "input.value": "{}",
            "session.id": draw(st.sampled_from([None, None, *sessions])),
            "output.value": draw(st.sampled_from(["yes", "yes no", ""])),
            "llm.token_count.prompt": draw(st.integers(0, 90)),
            "llm.token_count.completion": 1,
        }
        spans.append(
            span(
                number,
                draw(st.integers(0, size + 1)),  # none, any (so cycles too), or one that is absent
                {key: value for key, value in attributes.items() if value is not None},
                trace=trace,
                start=draw(st.integers(0, 2)),
                status=draw(st.sampled_from(["OK", "OK", "UNSET", "ERROR"])),
            )
        )
    return spans


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return write_pack(folder, PACK, CHECKS), write_pack(folder, SESSIONS, name="talk.yaml")


@pytest.fixture(scope="module")
def server(packs):
    options = "--pack", packs[0], "--pack", packs[1], "--settle", "0", "--trace-timeout", "0"
    with Server(packs[0].with_name("s.duckdb"), *options) as running:
        yield running


@settings(max_examples=15)
@given(st.data())
def test_live_equals_batch(packs, server, data):
    numbers = [next(trace_numbers) for _ in range(4)]
    sessions = [f"{trace_id(numbers[0])}-{name}" for name in "ab"]
    spans = [span for number in numbers for span in data.draw(spans_of(number, sessions))]
    arrivals = data.draw(
        st.permutations(spans + data.draw(st.lists(st.sampled_from(spans), max_size=5)))
    )
    while arrivals:
        size = data.draw(st.integers(1, 12))
        server.send(arrivals[:size])
        arrivals = arrivals[size:]
        if data.draw(st.booleans()):
            server.wait_until_scored()  # so that a part is scored, and then superseded
    server.wait_until_scored()

    file = write_traces(packs[0].with_name("traces.json"), spans)
    batch = [
        [run.pack, item, row.stage, row.span_id, row.outcome, row.score, row.blamed_span_id]
        for run in (spanscore.evaluate(pack, file) for pack in packs)
        for item, results in run.results.items()
        for row in results
    ]
    live = server.rows(
        "select pack, item_id, stage, span_id, outcome, score, blamed_span_id from scores"
        f" where item_id >= '{trace_id(numbers[0])}'"
    )
    assert sorted(live, key=str) == sorted(batch, key=str)
