import os
import threading
import time
from contextlib import closing, contextmanager

import pytest
from prometheus_client import CollectorRegistry

from spanscore.analysis.labels.feedback import subject_of
from spanscore.evals.labels.records import Choice, label_row
from spanscore.evals.packs.task import Task
from spanscore.evals.rows import extraction
from spanscore.store import expiry, retention
from spanscore.store.api import MAIN_LANE, Changes
from spanscore.store.local import LocalStore
from spanscore.store.retention import Retention, Sweeper
from spanscore.store.rows import CountedRow, EvalCallRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.agents import agent, log, rows, trace_id, whole
from tests.server import Server, eventually
from tests.support import span

HOUR = 3600


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(retention, "_TICK_SECONDS", 0.02)
    monkeypatch.setattr(retention, "_COMPACTING_SECONDS", 0.05)
    monkeypatch.setattr(retention, "_LONGEST_REST_SECONDS", 0.05)


@pytest.fixture
def arrive(store, monkeypatch):
    def arrive(spans=(), logs=(), *, hours_ago=0, settles=True):
        then = time.time() - hours_ago * HOUR
        with monkeypatch.context() as patch:
            admit = store._admit
            patch.setattr(store, "_admit", lambda cursor, batch, _: admit(cursor, batch, then))
            store.ingest(Batch(list(spans), list(logs)))
        if settles:
            due = store.due(MAIN_LANE, settle=0, timeout=0, limit=10_000).revisions
            changes = extraction(Trace(one.records) for one in store.read_some(list(due)))
            changes.revisions, changes.finished_lane = due, MAIN_LANE
            store.save(changes)

    return arrive


@contextmanager
def sweeping(store, **rules):
    registry = CollectorRegistry()
    with closing(Sweeper(store, Retention(**rules), registry)):
        yield lambda rule: registry.get_sample_value(
            "spanscore_expired_traces_total", {"rule": rule}
        )


def left(store, table="spans"):
    query = f"SELECT DISTINCT trace_id FROM internal.{table} WHERE trace_id <> '' ORDER BY 1"
    return [int(id_, 16) for [id_] in rows(store, query)]


def label(store, trace=None, session=None):
    about, task = (
        subject_of(trace and trace_id(trace), session),
        Task(name="good", type="pass_fail"),
    )
    row = label_row(about, task, task.read(True), rater="a", source="human", choice=Choice())
    store.save(Changes(labels=[row]))


def test_age_goes_by_the_last_arrival_and_spares_what_is_labelled(store, arrive, monkeypatch):
    monkeypatch.setattr(expiry, "PAGE", 3)
    monkeypatch.setattr(retention, "_TRACES_AT_A_TIME", 2)
    turns = [agent(n, more={"session.id": "s"}) for n in (4, 5)]
    arrive([*whole(1), *whole(2), agent(3), *turns], [log(1), log(None, '"old"')], hours_ago=3)
    arrive([agent(6, start_ns=2**62)], hours_ago=3, settles=False)
    arrive([span(9, 1, trace=3), agent(7, start_ns=1)], [log(None, '"new"')], settles=False)
    label(store, trace=2), label(store, session="s")
    store.save(Changes(counted=[CountedRow(1, 1), CountedRow(2, time.time_ns())]))
    with sweeping(store, seconds=2 * HOUR) as deleted:
        eventually(lambda: deleted("age"), 2)
        eventually(lambda: rows(store, "SELECT digest FROM internal.counted"), [[2]])
    assert left(store) == left(store, "arrivals") == [2, 3, 4, 5, 7]
    assert left(store, "traces") == [2, 3, 4, 5]
    assert left(store, "tool_calls") == left(store, "llm_calls") == [2]
    assert rows(store, "SELECT body FROM logs") == [['"new"']]
    assert store.backlog() == 2


def test_a_judges_call_that_outlived_its_trace_goes_too(store, arrive):
    arrive([agent(1)])
    blank = EvalCallRow._make([None] * len(EvalCallRow._fields))._replace(
        run_id="r", stage="s", item_id="i", repeat=0, model="m", endpoint="chat", cached=False
    )
    calls = [
        blank._replace(trace_id=id_, cache_key=key, started_ns=1)
        for key, id_ in {"stored": trace_id(1), "expired": trace_id(2), "row": None}.items()
    ]
    store.save(Changes(eval_calls=calls))
    store.expire_rest(time.time())
    assert rows(store, "SELECT cache_key FROM eval_calls ORDER BY 1") == [["row"], ["stored"]]


def test_traces_with_no_agent_work_go_sooner(store, arrive):
    arrive([agent(1), span(1, trace=2), span(1, trace=3), span(2, 1, trace=4)], hours_ago=3)
    arrive([agent(4)], [log(None)], hours_ago=2, settles=False)  # it only looks plain so far
    arrive([span(1, trace=5)], settles=False)
    label(store, trace=3)
    with sweeping(store, seconds=9 * HOUR, plain_seconds=HOUR) as deleted:
        eventually(lambda: (deleted("plain"), rows(store, "FROM logs")), (1, []))
    assert left(store) == [1, 3, 4, 5]


def test_a_label_that_comes_at_the_last_moment_spares_its_trace(store, arrive):
    arrive([agent(1), agent(2)])
    chosen = expiry.candidates(store, time.time(), 0, plain=False)
    label(store, trace=1)
    assert store.expire(chosen, time.time()) == 1
    assert left(store) == [1]


def bulk(first, count, size):
    return [span(1, None, {"a": os.urandom(size).hex()}, trace=first + n) for n in range(count)]


@pytest.mark.parametrize("store", ["file"], indirect=True)
def test_size_takes_the_oldest_and_no_more_than_it_must(store, arrive, caplog):
    for step in range(10):
        arrive(bulk(1 + 100 * step, 100, 8000), hours_ago=10 - step, settles=False)
    label(store, trace=1)
    with sweeping(store, max_bytes=8_000_000) as deleted:
        eventually(lambda: deleted("size") > 0, True)
        time.sleep(0.5)  # the row group keeps its room, which must not cost the rest their place
    first, *kept = left(store)
    assert first == 1
    assert kept == list(range(1001 - len(kept), 1001))
    assert 300 < len(kept) < 750
    assert not caplog.text


def test_the_file_stops_growing_though_a_query_is_always_running(db, monkeypatch):
    monkeypatch.setattr("spanscore.store.database._ROW_GROUP_SIZE", 2048)
    done, sizes = threading.Event(), []

    def keep_reading():
        while not done.is_set():
            with store._database.cursor() as cursor:
                cursor.execute("BEGIN; SELECT count(*) FROM spans").fetchall()
                time.sleep(0.03)

    with closing(LocalStore(db)) as store:
        readers = [threading.Thread(target=keep_reading) for _ in range(2)]
        [reader.start() for reader in readers]
        try:
            for step in range(7):
                store.ingest(Batch(bulk(1 + 2048 * step, 2048, 700)))
                store.hurry([trace_id(1 + 2048 * step)])
                old = expiry.candidates(store, time.time(), 0, plain=False)[:-2048]
                store.expire(old, time.time())
                eventually(store.compact, True)
                sizes.append(db.stat().st_size)
        finally:
            done.set()
            [reader.join() for reader in readers]
    assert max(sizes[3:]) < max(sizes[:3]) + 2048 * 700


@pytest.mark.parametrize("store", ["file"], indirect=True)
def test_a_slow_reader_is_not_waited_for(store, monkeypatch):
    monkeypatch.setattr(store._database, "_patience", 0.01)
    with store._database.cursor():
        assert not store.compact()
    assert store.compact()


def test_a_server_expires_scored_traces(db):
    with Server(db, "--retain", "2s", "--retain-plain", "1s", "--max-size", "20GB") as server:
        assert "Retention: 2 s; 1 s for plain traces; up to 20.0 GB.\n" in server.output
        server.send([*whole(1), *whole(2)])
        feedback = {"trace_id": trace_id(2), "label": True}
        assert server.http.post("/api/labels", json=feedback).is_success
        for table in ("spans", "traces", "scores"):
            server.wait_for(f"SELECT DISTINCT trace_id FROM {table}", [[trace_id(2)]])
        assert 'expired_traces_total{rule="age"} 1.0' in server.http.get("/metrics").text
