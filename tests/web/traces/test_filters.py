"""The list's query, on a real store with no server."""

from contextlib import closing

import pytest

from spanscore.analysis.browsing import Choices, TraceFilter, described, matching
from spanscore.errors import SqlError
from spanscore.evals.rows import extraction
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.store.rows import ScoreRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.support import START_NS, span

KIND = "openinference.span.kind"


def trace(number, question, start, *, tool=None, model=None, session=None, **fields):
    fields |= {"trace": number, "start": start}
    said = {"input.value": question, "output.value": "Done.", "session.id": session}
    spans = [span(1, None, {KIND: "AGENT", **said}, **fields)]
    spans += [span(2, 1, {KIND: "TOOL", "tool.name": tool}, **fields)] * bool(tool)
    spans += [span(3, 1, {KIND: "LLM", "llm.model_name": model}, **fields)] * bool(model)
    return Trace(Batch(spans))


def score(number, stage, outcome, session=None):
    trace_id = number and f"{number:032x}"
    place = "run", "shop", "1", stage, trace_id or session, 0, trace_id, None, session
    return ScoreRow(*place, outcome, None, None, f"It {outcome}.", None, None, None, START_NS)


@pytest.fixture(scope="module")
def store():
    resource = '{"service.version":"2","deployment.environment":"test"}'
    traces = [
        trace(1, "Where is my ORDER?", 0, tool="look_up", session="s/1"),
        trace(2, "Order 100% of it", 1000, model="gpt-4o", session="s/1"),
        trace(3, "It's Søren", 2000, service="desk", resource=resource),
        trace(4, "The same moment", 2000),
        trace(5, "With no time", 0, start_ns=0, end_ns=0),
        Trace(Batch([span(1, trace=6, start=3000)])),
    ]
    changes = extraction(traces)
    changes.adopt = Batch.joined(one._records for one in traces)
    with closing(LocalStore(None)) as store:
        store.save(changes)
        store.save(Changes(scores=[score(2, "tone", "failed")]))  # which the next replaces
        rows = [(1, "tone", "passed"), (1, "facts", "error"), (1, "tools", "failed")]
        rows += [(2, "tone", "passed"), (2, "facts", "skipped"), (3, "facts", "error")]
        rows += [(4, "facts", "skipped"), (None, "goal", "failed", "s/1")]
        store.save(Changes(scores=[score(*row) for row in rows]))
        yield store


def numbers(store, query, limit=10, **edge):
    edge = {name: f"{number:032x}" for name, number in edge.items()}
    return [int(id_, 16) for id_ in matching(store, TraceFilter(**query), limit, **edge)]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({}, [4, 3, 2, 1, 5]),
        ({"plain": True, "q": " ", "service": ""}, [6, 4, 3, 2, 1, 5]),
        ({"q": "order"}, [2, 1]),
        ({"q": "order where"}, [1]),
        ({"q": '"order where"'}, []),
        ({"q": "%"}, [2]),
        ({"q": "'s SØREN"}, [3]),
        ({"q": f"{4:032x}"}, [4]),
        ({"q": "word " * 5000}, []),
        ({"service": "desk", "version": "2", "environment": "test"}, [3]),
        ({"service": "' or true --"}, []),
        ({"tool": "look_up"}, [1]),
        ({"model": "gpt-4o"}, [2]),
        ({"session": "s/1"}, [2, 1]),
        ({"outcome": "failed"}, [1]),
        ({"outcome": "error"}, [3]),
        ({"outcome": "passed"}, [2]),
        ({"outcome": "skipped"}, [4]),
        ({"outcome": "unscored"}, [5]),
        ({"stage": "tone"}, [2, 1]),
        ({"stage": "facts", "outcome": "error"}, [3, 1]),
        ({"stage": "tone", "outcome": "unscored"}, [4, 3, 5]),
        ({"stage": "goal", "pack": "shop", "outcome": "failed"}, [2, 1]),
        ({"pack": "other"}, []),
        ({"where": "tool_call_count > 0 or traces.service = 'desk' -- both", "q": "order"}, [1]),
        ({"from": "2026-09-21T14:13:21", "to": "2026-09-21T16:13:22+02:00"}, [2]),
    ],
)
def test_filters(store, query, found):
    assert numbers(store, query) == found
    wanted = TraceFilter(**query)
    assert TraceFilter(**wanted.query()) == wanted


def test_paging_meets_each_trace_once_through_ties_and_unknown_times(store):
    order = numbers(store, {})
    for at, number in enumerate(order):
        assert numbers(store, {}, before=number) == order[at + 1 :]
        assert numbers(store, {}, after=number) == order[:at][::-1]


def test_a_row_has_the_outcome_that_the_filter_went_by(store):
    def row(**query):
        [one] = described(store, [f"{1:032x}"], TraceFilter(**query))
        return one.outcome, one.stage, one.reason, one.problems

    assert row() == ("failed", "tools", "It failed.", 2)
    assert row(stage="tone") == ("passed", None, None, 0)
    assert row(stage="nothing") == ("unscored", None, None, 0)


@pytest.mark.parametrize(
    ("where", "words"),
    [("nope > 1", '"nope"'), ("true; delete from internal.traces", "read-only")],
)
def test_bad_sql_is_explained(store, where, words):
    with pytest.raises(SqlError, match=words) as error:
        numbers(store, {"where": where, "q": "order"})
    assert "concat_ws" not in str(error.value)


def test_choices(store):
    found = Choices(store).current()
    assert (found["service"], found["tool"]) == (["desk", "shop"], ["look_up"])
    assert found["stage"] == ["facts", "goal", "tone", "tools"]


@pytest.mark.parametrize("time", ["2026-05-04 00:30", "2026-05-04T09:30:00 09:00"])
def test_a_time_is_read_as_people_type_it_into_an_address(time):
    assert TraceFilter(start=time).query() == {"from": "2026-05-04T00:30:00Z"}


def test_a_condition_may_be_copied_from_a_query(store):
    assert numbers(store, {"where": "WHERE service = 'desk'; "}) == [3]
    with pytest.raises(SqlError, match=r"FROM traces WHERE \(true LIMIT 1"):
        numbers(store, {"where": "true LIMIT 1"})
