import pytest

from spanscore.store import directory
from spanscore.store.api import Changes
from spanscore.trace.records import Batch
from tests.support import span


def trace(number, span_number=1):
    return span(span_number, trace=number)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(directory, "BLOCK_SIZE", 3)


@pytest.mark.parametrize("store", ["file"], indirect=True)
def test_a_trace_is_found_whole_wherever_its_spans_lie(store):
    store.ingest(Batch([trace(number) for number in range(1, 9)]))
    store.warm_up()
    for number in range(9, 240, 3):  # far enough for it to be outgrown, and loaded again
        store.ingest(Batch([trace(number + more) for more in range(3)]))
        if number % 2:
            store.ingest(Batch([trace(2, number), trace(2), trace(number - 1)]))

    ids = [f"{number:032x}" for number in range(1, 240)]
    counts = [len(stored.records.spans) for id_ in ids for stored in store.read_some([id_])]
    assert counts == [1, 1 + len(range(9, 240, 6))] + [1] * 237
    assert store.query("select count(*) from spans")[0][0].as_py() == sum(counts)


def test_a_deleted_trace_can_come_again(store):
    store.warm_up()
    store.ingest(Batch([trace(1)]))
    store.save(Changes(deleted_traces=[trace(1).trace_id]))
    assert store.read_some([trace(1).trace_id])[0].revision == 0
    store.ingest(Batch([trace(1, 2)]))
    assert store.read_some([trace(1).trace_id])[0].records.spans == [trace(1, 2)]
