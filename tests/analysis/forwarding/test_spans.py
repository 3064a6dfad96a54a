"""Spans and logs on their way to backends that are well and unwell."""

import threading
import time
from contextlib import closing

import pytest

from spanscore.analysis.forwarding import feeds, paging
from spanscore.otlp.files import read_trace_files
from spanscore.otlp.signals import TRACES
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.store.retention import Retention, Sweeper
from spanscore.trace.records import Batch
from tests.agents import log, trace_id
from tests.analysis.forwarding.conftest import Backend, Running
from tests.otlp.conftest import Receiver
from tests.server import eventually
from tests.support import RECORDED, span


def spans(*numbers):
    return Batch([span(number, trace=number) for number in numbers])


def has(batch, number):
    return any(int(one.span_id, 16) == number for one in batch.spans)


def test_recorded_traces_arrive_unchanged_over_http_and_grpc(store, backend, forward):
    files = sorted(RECORDED.glob("*.otlp.jsonl"))
    sent = Batch.joined(list(read_trace_files(files, on_problem=pytest.fail))).distinct()
    assert sent.spans
    assert sent.logs
    receiver = Receiver()
    try:
        running = forward(f"{backend.url}/v1/traces/", f"grpc://{receiver.grpc_address}")
        store.ingest(sent)
        eventually(lambda: running.figure("sent_total"), 2 * len(sent))
        for arrived in (backend.taken, receiver.stored):
            assert sorted(arrived.spans) == sorted(sent.spans)
            assert arrived.logs == sent.logs
    finally:
        receiver.stop()


def test_only_news_goes(store, backend, forward):
    store.ingest(spans(1))
    forward(backend.url)
    store.save(Changes(adopt=spans(2)))  # as a run on a file does
    store.ingest(spans(1, 3))
    eventually(backend.numbers, [3])
    store.ingest(Batch([span(3, trace=3, name="changed")]))
    eventually(lambda: [one.name for one in backend.taken.spans], ["span 3", "changed"])


def test_pages_end_within_a_commit_and_between_them(store, backend, forward, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_ROWS", 4)
    monkeypatch.setattr(paging, "MAX_BYTES", 1000)
    forward(backend.url).close()
    for numbers in ([1], range(2, 12), [12, 13], [14], range(15, 19)):
        store.ingest(spans(*numbers))
    store.ingest(Batch([span(number, name="x" * 2000) for number in (19, 20)]))
    forward(backend.url)
    eventually(backend.numbers, list(range(1, 21)))
    assert max(len(batch) for *_, batch in backend.requests) == 4
    assert len(backend.requests[-1][2]) == 1


def test_a_backend_that_is_down_catches_up_after_a_restart(db, nobody_listening, caplog):
    port = nobody_listening.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with closing(LocalStore(db)) as store, closing(Running(store, [url])) as running:
        store.ingest(spans(1, 2))
        eventually(lambda: running.figure("failures_total") >= 3, True)
        assert running.figure("lag_seconds", signal="spans") > 0
        assert "they wait in the store" in running.warnings()[0]
        assert caplog.text.count("is held up") == 1
    with closing(LocalStore(db)) as store:
        store.ingest(spans(3))  # as `replay` does with no server
        with closing(Running(store, [url])) as running:
            eventually(lambda: running.figure("failures_total") > 0, True)
            nobody_listening.close()
            with closing(Backend(port)) as backend:
                eventually(backend.numbers, [1, 2, 3])
                eventually(lambda: running.figure("lag_seconds"), 0)
                assert not running.warnings()
                assert "works again" in caplog.text
                running.close()
                with closing(Running(store, [url])):
                    store.ingest(spans(4))
                    eventually(backend.numbers, [1, 2, 3, 4])


def test_a_slow_backend_holds_up_neither_the_store_nor_another(store, backend, forward):
    release = threading.Event()
    with closing(Backend()) as slow:
        slow.answer = lambda *_: release.wait(60) and None
        forward(slow.url, backend.url)
        store.ingest(spans(1))
        eventually(lambda: len(slow.requests), 1)
        store.ingest(spans(2))
        eventually(backend.numbers, [1, 2])
        assert not slow.taken
        release.set()
        eventually(slow.numbers, [1, 2])


@pytest.mark.parametrize("status", [302, 400, 404, 500, 503])
def test_nothing_is_lost_to_a_backend_that_takes_nothing(store, backend, forward, status):
    backend.answer = lambda *_: (status, b"no", {"location": f"{backend.url}/elsewhere"})
    running = forward(backend.url)
    store.ingest(Batch(spans(1, 2, 3).spans, [log()]))
    eventually(lambda: len(running.warnings()), 2)
    assert all(f"HTTP {status}" in warning for warning in running.warnings())
    backend.answer = lambda *_: None
    eventually(lambda: (backend.numbers(), backend.taken.logs), ([1, 2, 3], [log()]))
    assert running.figure("dropped_total") == 0
    assert {path for path, *_ in backend.requests} == {"/v1/traces", "/v1/logs"}


def test_it_waits_as_long_as_it_is_told_to(store, backend, forward):
    times = []

    def answer(path, batch):
        times.append(time.monotonic())
        return (429, b"", {"retry-after": "0.4"}) if len(times) == 1 else None

    backend.answer = answer
    forward(backend.url)
    store.ingest(spans(1))
    eventually(backend.numbers, [1])
    assert times[1] - times[0] >= 0.4


def test_requests_shrink_to_the_size_that_is_taken(store, backend, forward):
    backend.answer = lambda _, batch: (413, b"", {}) if len(batch) > 5 else None
    running = forward(backend.url)
    store.ingest(spans(*range(1, 61)))
    eventually(backend.numbers, list(range(1, 61)))
    assert running.figure("dropped_total") == 0


@pytest.mark.parametrize("status", [400, 500])
def test_a_span_that_is_never_taken_holds_up_no_other(store, backend, forward, status):
    backend.answer = lambda _, batch: (status, b"has a NUL", {}) if has(batch, 4) else None
    running = forward(backend.url)
    store.ingest(spans(*range(1, 9)))
    eventually(lambda: running.figure("sent_total"), 7)
    assert backend.numbers() == [1, 2, 3, 5, 6, 7, 8]
    assert running.figure("dropped_total", reason="refused") == 1
    [warning] = running.warnings()
    assert "Gave up forwarding 1 span" in warning
    assert "has a NUL" in warning


def test_a_partial_success_is_counted_and_not_sent_again(store, backend, forward):
    reply = TRACES.response(partial_success={"rejected_spans": 1, "error_message": "too old"})
    backend.answer = lambda _, batch: has(batch, 1) and (200, reply.SerializeToString(), {})
    running = forward(backend.url)
    store.ingest(spans(1, 2, 3))
    eventually(lambda: running.figure("dropped_total", reason="refused"), 1)
    store.ingest(spans(4))
    eventually(lambda: running.figure("sent_total"), 3)
    assert [len(batch) for *_, batch in backend.requests] == [3, 1]
    assert "too old" in running.warnings()[0]


def test_a_backend_may_take_no_logs(store, backend, forward, caplog):
    backend.answer = lambda path, _: (405, b"", {}) if path == "/otel/v1/logs" else None
    running = forward(f"{backend.url}/otel")
    for number in (1, 2):
        store.ingest(Batch(spans(number).spans, [log(number)]))
        eventually(lambda: running.figure("dropped_total", reason="no_logs_endpoint"), number)
    eventually(backend.numbers, [1, 2])
    assert not running.warnings()
    assert caplog.text.count("takes no logs") == 1


def test_what_is_deleted_before_it_goes_is_reported_once(store, backend, forward, caplog):
    running = forward(backend.url)
    store.ingest(spans(1))
    eventually(backend.numbers, [1])
    running.close()
    store.ingest(Batch(spans(2, 3, 4).spans, [log(2)]))
    store.save(Changes(adopt=spans(5)))
    store.save(Changes(deleted_traces=[trace_id(1), trace_id(2), trace_id(5)]))
    store.save(Changes(deleted_traces=[trace_id(3)]))
    running = forward(backend.url)
    eventually(lambda: running.figure("dropped_total", reason="deleted", signal="logs"), 1)
    eventually(backend.numbers, [1, 4])
    assert running.figure("dropped_total", reason="deleted", signal="spans") == 2
    assert "Gave up forwarding 2 spans" in caplog.text
    assert "deleted" in running.warnings()[0]
    running.close()
    running = forward(backend.url)
    store.ingest(spans(6))
    eventually(backend.numbers, [1, 4, 6])
    assert running.figure("dropped_total") == 0


def test_retention_does_not_wait_for_a_backend_and_says_so(store, backend, forward):
    backend.answer = lambda *_: (503, b"", {})
    running = forward(backend.url)
    store.ingest(Batch(spans(1, 2).spans, [log(None)]))
    with closing(Sweeper(store, Retention(seconds=0.01), running.registry)):
        eventually(lambda: running.figure("dropped_total", reason="deleted"), 3)
    backend.answer = lambda *_: None
    store.ingest(Batch(spans(3).spans, [log(None, time=1)]))
    eventually(lambda: (backend.numbers(), backend.taken.logs), ([3], [log(None, time=1)]))


def test_a_loop_that_changes_a_span_each_time_is_ended(store, backend, forward, monkeypatch):
    monkeypatch.setattr(feeds, "MOST_VERSIONS", 3)

    def send_back(path, batch):
        store.ingest(Batch([one._replace(name=one.name + "!") for one in batch.spans]))

    backend.answer = send_back
    running = forward(backend.url)
    store.ingest(spans(1))
    eventually(lambda: running.figure("dropped_total", reason="loop"), 1)
    assert len(backend.requests) == 3
    assert "sends it back" in running.warnings()[0]
