"""An acknowledgement means that the spans are safe."""

import random
import resource
import threading
import time
from itertools import count

import httpx
import psutil
import pytest

from spanscore.otlp.encode import protobuf_requests
from spanscore.trace.records import Batch
from tests.agents import agent, llm, tool, write_pack
from tests.server import Server, eventually

PACK = """
    name: p
    pipeline:
      - {name: builtin, scorer: has_answer}
      - {name: own, scorer: "checks.py:whole"}
"""
CHECKS = "def whole(item): return len(item.trace.spans) == 3"


def post(client, spans):
    [(_, request)] = protobuf_requests(Batch(spans))
    headers = {"content-type": "application/x-protobuf"}
    return client.post("/v1/traces", content=request.SerializeToString(), headers=headers)


class Exporter:
    """Sends children, then their roots, and resends what was not acknowledged."""

    def __init__(self, first_trace):
        self.numbers = count(first_trace)
        self.unsent = []
        self.acknowledged = set()

    def send(self, url, requests):
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            for _ in range(requests):
                if not self.unsent:
                    traces = [next(self.numbers) for _ in range(20)]
                    children = [span(number) for number in traces for span in (llm, tool)]
                    self.unsent = [children, [agent(n, "word " * 400) for n in traces]]
                try:
                    post(client, self.unsent[0]).raise_for_status()
                except httpx.HTTPError:
                    return
                self.acknowledged |= {span.trace_id + span.span_id for span in self.unsent.pop(0)}


def stored_keys(server):
    return server.rows("select list(trace_id || span_id) from spans")[0][0] or []


def test_twenty_kills_under_load_lose_nothing_and_double_nothing(tmp_path, db):
    options = "--pack", write_pack(tmp_path, PACK, CHECKS), "--settle", "0"
    exporters = [Exporter(number * 10**6) for number in (1, 2, 3)]
    pauses = random.Random(1)

    def acknowledged():
        return set().union(*(exporter.acknowledged for exporter in exporters))

    for _ in range(20):
        with Server(db, *options) as server:
            assert acknowledged() <= set(stored_keys(server))
            scored = server.rows("select count(*) from scores")
            threads = [threading.Thread(target=e.send, args=(server.url, 500)) for e in exporters]
            for thread in threads:
                thread.start()
            if pauses.random() < 0.7:  # mostly, wait until scoring is under way too
                eventually(lambda n=scored: server.rows("select count(*) from scores") > n, True)
            time.sleep(pauses.uniform(0.05, 0.3))
            workers = psutil.Process(server.process.pid).children(recursive=True)
            server.kill()
            for thread in threads:
                thread.join()
    eventually(lambda: [worker for worker in workers if running(worker)], [])

    with Server(db, *options) as server:
        for exporter in exporters:
            exporter.send(server.url, len(exporter.unsent))
        server.wait_until_scored()
        assert sorted(stored_keys(server)) == sorted(acknowledged())
        traces = len(acknowledged()) // 3
        assert traces > 200
        assert server.rows("select count(*) from traces") == [[traces]]
        assert server.rows(
            "select stage, outcome, count(*), count(distinct trace_id) from scores"
            " group by all order by all"
        ) == [["builtin", "passed", traces, traces], ["own", "passed", traces, traces]]


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_gives_503_and_the_collector_recovers(db):
    def limit_files_to(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Server(db) as server:
        limit_files_to(300_000)
        replies = {n: post(server.http, [agent(n, "x" * 50_000)]) for n in range(1, 12)}
        refused = [number for number, reply in replies.items() if reply.status_code != 200]
        assert 0 < len(refused) < len(replies)
        assert {(replies[n].status_code, replies[n].headers["retry-after"]) for n in refused} == {
            (503, "1")
        }
        assert server.rows("select count(*) from spans") == [[len(replies) - len(refused)]]

        limit_files_to(resource.RLIM_INFINITY)
        for number in refused:
            assert post(server.http, [agent(number)]).status_code == 200
        server.kill()
    with Server(db) as server:
        server.wait_for("select count(*), count(distinct trace_id) from traces", [[11, 11]])
