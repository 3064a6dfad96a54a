import json
import time
from collections import Counter
from dataclasses import replace

import pytest

from spanscore.analysis.review import desk as desks
from spanscore.analysis.review.desk import Desk
from spanscore.analysis.review.progress import Progress
from spanscore.analysis.review.queue import Plan
from spanscore.errors import SpanscoreError
from spanscore.evals.labels.correction import of_run
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import parse_pack
from spanscore.store.api import Changes
from tests.agents import agent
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
    while item := desk.next_for(queue, "a"):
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
    assert [desk.next_for(queue, name) for name in "abcade"] == [
        first,
        first,
        second,
        first,
        second,
        None,
    ]
    desk.skip(queue, first, "a")
    assert [desk.next_for(queue, name) for name in "ae"] == [None, first]
    desk.answer(queue, first, "b", {"good": "pass"})
    later = time.monotonic() + desks.HOLD_SECONDS + 1
    monkeypatch.setattr(desks.time, "monotonic", lambda: later)
    assert desk.next_for(queue, "b") == second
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
        ({"name": "r", "condition": "true"}, "no item that meets the condition"),
    ):
        with pytest.raises(SpanscoreError, match=problem):
            make(5, **options)
    many = stored_run(store, [replace(row, metadata={"n": row.id}) for row in ROWS])
    with pytest.raises(SpanscoreError, match="'n' has 100 values"):
        desk.create(Plan(name="r", run_id=many, sampling="stratified", strata="n"), ["good"], 99)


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

    arrive(range(1, 101), "grade 5")
    desk.create(Plan(name="q", run_id=live_run_id(pack)), ["good"], 20)
    arrive(range(101, 401), "grade 1")
    assert corrected() == (100, 20, 1)
    desk.add_items("q", 10)
    assert corrected() == (400, 30, 0.25)
