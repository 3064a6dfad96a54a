from concurrent.futures import wait
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from spanscore.errors import StoreError
from spanscore.evals.rows import extraction
from spanscore.store import raw
from spanscore.store.api import MAIN_LANE, Changes, read_in_pieces
from spanscore.store.rows import ItemRow, ScoreRow
from spanscore.store.writer import Writer
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.agents import agent, llm, log, rows, trace_id, whole
from tests.support import span


def due(store, settle=0, timeout=1000):
    return store.due(MAIN_LANE, settle=settle, timeout=timeout, limit=100).revisions


def finish(store):
    store.save(Changes(revisions=due(store, timeout=0), finished_lane=MAIN_LANE))


def test_records_come_back_whole(store):
    odd = span(
        1, None, {"a": "x\0y", "n": 2**63 - 1}, name="a\0b", flags=2**32 - 1, end_ns=2**64 - 1
    )
    batch = Batch([odd], [log(body=None), log(body='{"b":[1]}')])
    store.ingest(batch)
    assert store.read_some([trace_id(1)])[0].records == batch
    assert rows(store, "select name, attributes->>'a' from spans") == [["a\0b", "x\0y"]]


def test_times_are_utc_and_unknown_ones_are_null(store):
    store.ingest(Batch([span(1, end=250), span(2, end_ns=0), span(3, start_ns=0)]))
    start = datetime(2026, 9, 21, 14, 13, 20, tzinfo=UTC)
    assert rows(store, "select start_time, duration_ms from spans order by span_id") == [
        [start, 250.0],
        [start, None],
        [None, None],
    ]


def test_a_resend_is_stored_once_and_not_queued_again(store):
    batch = Batch(whole() * 2, [log(), log(), log(trace=None)])
    store.ingest(batch)
    finish(store)
    store.ingest(batch)
    assert rows(store, "select (select count(*) from spans), count(*) from logs") == [[3, 2]]
    assert store.backlog() == 0


def test_the_later_version_wins_even_at_another_time(store):
    store.ingest(Batch([agent(name="first"), llm()]))
    store.ingest(Batch([agent(2)]))
    store.ingest(Batch([agent(name="second"), agent(name="third", start=-(10**9))]))
    assert rows(store, "select name from spans where kind = 'AGENT' order by trace_id") == [
        ["third"],
        ["agent"],
    ]
    assert len(store.read_some([trace_id(1)])[0].records.spans) == 2


def as_it_is(store):
    return {stored.trace_id: stored.revision for stored in store.read_some([trace_id(1)])}


def test_a_trace_falls_due_once_it_has_a_root_and_is_quiet(store):
    store.ingest(Batch([llm()]))
    assert not due(store)
    assert due(store, timeout=0)
    store.ingest(Batch([agent()]))
    assert not due(store, settle=1000)
    assert due(store) == as_it_is(store)


def test_a_late_log_makes_a_new_revision_that_remembers_the_root(store):
    store.ingest(Batch(whole()))
    finish(store)
    store.ingest(Batch(logs=[log()]))
    assert due(store) == as_it_is(store)


def test_what_arrives_during_scoring_stays_queued(store):
    store.ingest(Batch([agent()]))
    taken = due(store)
    store.ingest(Batch([llm()]))
    assert store.save(Changes(revisions=taken, finished_lane=MAIN_LANE)) == [trace_id(1)]
    assert due(store) == as_it_is(store)


def test_rows_that_may_be_repeated_are_saved_once(store):
    store.ingest(Batch([agent(1), agent(2)]))
    read = {one.trace_id: one for one in store.read_some([trace_id(1), trace_id(2)])}
    revisions = {id_: one.revision for id_, one in read.items()}
    store.save(
        replace(extraction(Trace(one.records) for one in read.values()), revisions=revisions)
    )
    store.ingest(Batch([llm(2)]))  # so its score is kept, but not as its newest
    about = [(id_, 0, id_, None) for id_ in read] + [("s", 0, None, "s")]
    items = [ItemRow("run", *one, None, None, None, "{}", *[None] * 6) for one in about]
    scores = [
        ScoreRow("run", "pack", "1", "stage", *one[:3], None, one[3], "passed", *[None] * 6, 1)
        for one in about
    ]
    for _ in range(2):
        store.save(Changes(revisions=revisions, items=items, scores=scores, repeated_run="run"))
    assert rows(store, "select (select count(*) from items), count(*) from scores") == [[3, 3]]
    assert rows(store, "select trace_id from scored_traces") == [[trace_id(1)]]


def test_an_adopted_trace_is_queued_only_when_it_arrives_live(store):
    store.save(Changes(adopt=Batch(whole())))
    assert store.backlog() == 0
    store.ingest(Batch(whole()))
    assert list(due(store)) == [trace_id(1)]
    assert rows(store, "select count(*) from spans") == [[3]]


def test_reading_comes_in_pieces_of_bounded_size(store, monkeypatch):
    monkeypatch.setattr(raw, "PIECE_BYTES", 4000)
    store.ingest(Batch([span for number in range(1, 8) for span in whole(number)]))
    pieces = list(read_in_pieces(store, [trace_id(number) for number in range(1, 8)]))
    assert [len(piece) for piece in pieces] == [2, 2, 2, 1]


def test_a_request_that_cannot_be_stored_spares_those_committed_with_it(store):
    with closing(Writer(store)) as writer:
        batches = [Batch([agent(number)]) for number in range(1, 20)]
        batches[10] = Batch([agent(11, flags=-1)])
        futures = [writer.commit(batch) for batch in batches]
        wait(futures)
    assert [number for number, future in enumerate(futures) if future.exception()] == [10]
    assert rows(store, "select count(*) from spans") == [[18]]
    with pytest.raises(StoreError, match="shutting down"):
        writer.commit(batches[0]).result()
