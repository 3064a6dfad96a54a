import json
import time
from collections import Counter
from dataclasses import replace

import pytest

from spanscore.analysis.review import desk as desks
from spanscore.analysis.review.desk import Desk
from spanscore.analysis.review.progress import Progress
from spanscore.analysis.review.queue import Plan
from spanscore.errors import SpanscoreError, refuse
from spanscore.evals.labels.correction import of_run
from spanscore.evals.live import work
from spanscore.evals.live.lanes import live_run_id, single_lane
from spanscore.evals.packs import parse_pack
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.evals.sessions import read_stored
from spanscore.store.api import Changes
from tests.agents import agent, trace_id
from tests.analysis.labelled import PACK, ROWS, stored_run
from tests.analysis.scoring import score_live


@pytest.fixture
def desk(store):
    return Desk(store)


@pytest.fixture
def make(store, desk):
    run_id = stored_run(store)
    return lambda size, name="q", **plan: desk.create(
        Plan(name=name, run_id=run_id, **plan), ["good"], size, seed="test"
    )


def numbers(queue):
    return [int(item.about.item_id) for item in queue.items]


def label_all(desk, queue, is_good):
    while item := desk.next_for(queue, "a")[0]:
        desk.answer(queue, item, "a", {"good": is_good(item.about.item_id)})


def test_more_items_carry_on_the_same_random_sample(desk, make):
    whole = make(50, "whole")
    first = make(20)
    desk.add_items("q", 30)
    assert numbers(desk.queue("q"))[:20] == numbers(first) != sorted(numbers(first))
    assert sorted(numbers(desk.queue("q"))) == sorted(numbers(whole))
    desk.add_items("q", 500)
    with pytest.raises(SpanscoreError, match="has every item already"):
        desk.add_items("q", 1)


def test_strata_get_equal_shares_and_are_weighted_back(store, desk, make):
    queue = make(20, sampling="stratified", strata="rare")
    assert Counter((i.stratum, i.stratum_size) for i in queue.items) == {
        ("true", 10): 10,
        ("false", 90): 10,
    }
    rare = [item for item in queue.items if item.stratum == "true"]
    for item in rare:
        desk.answer(queue, item, "a", {"good": "fail"})
    assert of_run(store, queue.run_id) == {}
    label_all(desk, queue, lambda id_: True)
    assert of_run(store, queue.run_id)["lenient"]["rate"] > 0.8
    by_verdict = make(10, "verdicts", sampling="stratified")
    assert Counter(item.stratum for item in by_verdict.items) == {"passed": 5, "failed": 5}


def test_doubt_is_where_judges_or_labels_disagree_and_corrects_nothing(store, desk, make):
    queue = make(100, sampling="uncertain")
    assert Counter(n % 10 for n in numbers(queue)) == {1: 10, 2: 10}
    label_all(desk, queue, lambda id_: False)
    assert of_run(store, queue.run_id) == {}
    sample = make(100, "all")
    desk.answer(sample, sample.items[numbers(sample).index(9)], "a", {"good": "fail"})
    desk.add_items("q", 100)
    assert numbers(desk.queue("q"))[20:] == [9]


def test_people_share_the_items_by_the_overlap(store, desk, make, monkeypatch):
    queue = make(2, overlap=2)
    first, second = queue.items
    assert [desk.next_for(queue, name)[0] for name in "abcade"] == [
        first,
        first,
        second,
        first,
        second,
        None,
    ]
    desk.skip(queue, first, "a")
    assert [desk.next_for(queue, name)[0] for name in "ae"] == [None, first]
    desk.answer(queue, first, "b", {"good": "pass"})
    later = time.monotonic() + desks.HOLD_SECONDS + 1
    monkeypatch.setattr(desks.time, "monotonic", lambda: later)
    assert desk.next_for(queue, "b")[0] == second
    assert Progress(store, queue).by_rater() == {"b": (1, 0), "a": (0, 1)}
    assert desk.rater_named(" B ") == "b"


def test_what_cannot_be_done_says_why(store, desk, make):
    queue = make(5)
    for given, problem in (({}, "Is it good?"), ({"good": "maybe"}, "takes pass, fail")):
        with pytest.raises(SpanscoreError, match=problem):
            desk.answer(queue, queue.items[0], "a", given)
    desk.answer(queue, queue.items[0], "a", {"good": "pass"})
    desk.delete("q")
    for options, problem in (
        ({}, "was, a queue named 'q'"),
        ({"name": " "}, "Give the queue a name"),
        ({"name": "r", "condition": "servce = 1"}, "servce"),
        ({"name": "r", "condition": "true"}, "an item that meets the condition"),
    ):
        with pytest.raises(SpanscoreError, match=problem):
            make(5, **options)
    many = stored_run(store, [replace(row, metadata={"n": row.id}) for row in ROWS])
    with pytest.raises(SpanscoreError, match="'n' has 100 values"):
        desk.create(Plan(name="r", run_id=many, sampling="stratified", strata="n"), ["good"], 99)


def test_a_verdict_that_may_be_left_out_is_no_sample(store, desk):
    tasks = [PACK["tasks"][0] | {"required": False}, {"name": "why", "type": "text"}]
    plan = Plan(name="q", run_id=stored_run(store, tasks=tasks))
    label_all(desk, desk.create(plan, ["good", "why"], 5), lambda id_: False)
    assert of_run(store, plan.run_id) == {}


def test_a_sample_outlives_its_run(store, desk, make):
    label_all(desk, queue := make(20), lambda id_: True)
    again, part = stored_run(store), stored_run(store, [ROWS[n] for n in numbers(queue)[:5]])
    before = of_run(store, again)
    store.save(Changes(deleted_runs=[queue.run_id]))
    assert of_run(store, again) == before != {}
    assert of_run(store, part) == {}


def test_a_queue_goes_with_its_run(store, desk, make):
    queue = make(5)
    desk.skip(queue, queue.items[0], "a")
    store.save(Changes(deleted_runs=[queue.run_id]))
    assert store.query("FROM internal.saved").num_rows == 0


def test_live_traffic_counts_up_to_the_last_draw(store, desk):
    pack = parse_pack(json.dumps(PACK), None)

    def arrive(traces, output):
        score_live(store, pack, [agent(n, output, start=n, end=n + 1) for n in traces])

    def corrected():
        label_all(desk, desk.queue("q"), lambda id_: int(id_, 16) <= 100)
        found = of_run(store, live_run_id(pack))["lenient"]
        return found["items"], found["labels"], round(found["rate"], 6)

    def stored_traces_run(*ids):
        job = Job(where=f"trace_id IN {list(ids)}")
        with Runner(job, pack, store, on_problem=refuse) as runner:
            return runner.run()

    arrive(range(1, 101), "grade 5")
    desk.create(Plan(name="q", run_id=live_run_id(pack)), ["good"], 20)
    arrive(range(101, 401), "grade 1")
    assert corrected() == (100, 20, 1)
    narrow = Plan(name="part", run_id=live_run_id(pack), condition="output = 'grade 1'")
    label_all(desk, desk.create(narrow, ["good"], 5), lambda id_: False)
    assert corrected() == (100, 20, 1)
    # A small run of earlier and later traces is no part of what was sampled.
    drawn = desk.queue("q").items[0].about.trace_id
    assert stored_traces_run(drawn).corrected
    assert not stored_traces_run(drawn, trace_id(400)).corrected
    desk.add_items("q", 10)
    assert corrected() == (400, 30, 0.25)


def test_sessions_are_drawn_by_their_traces_and_count_up_to_the_draw(store, desk):
    pack = parse_pack(json.dumps(PACK | {"select": {"level": "session"}}), None)

    def arrive(traces):
        spans = [agent(n, f"grade {n}", start=n, more={"session.id": f"s{n}"}) for n in traces]
        score_live(store, pack, spans)
        sessions = list(read_stored(store, [f"s{n}" for n in traces]))
        store.save(work.score(single_lane([pack], of_sessions=True), sessions))

    arrive(range(1, 5))
    plan = Plan(name="part", run_id=live_run_id(pack), condition="output = 'grade 2'")
    assert [item.about.item_id for item in desk.create(plan, ["good"], 9).items] == ["s2"]
    label_all(desk, desk.create(Plan(name="q", run_id=plan.run_id), ["good"], 2), lambda id_: True)
    arrive(range(5, 9))
    assert of_run(store, plan.run_id)["exact"]["items"] == 4
