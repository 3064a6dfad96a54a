"""A real S3 server, two collectors, a Dask scheduler and two workers, and things going wrong."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from spanscore.otlp.encode import json_documents
from spanscore.trace.records import Batch
from tests.agents import log, tool, whole, write_pack, write_traces
from tests.cluster import Cluster
from tests.s3 import BUCKET, S3
from tests.server import Server, eventually, spanscore, sql
from tests.support import program

LAKE = f"s3://{BUCKET}/team/agents"
TRACES = 90
PACK = """
    name: own
    pipeline:
      - {name: tools, scorer: no_errors, span_kind: TOOL}
      - {name: even, scorer: "checks.py:even"}
"""
CHECKS = """
    import os, time
    from pathlib import Path
    from spanscore import Score

    def even(item):
        if (trap := Path({trap!r})).exists():  # the first call says where it is, and waits
            trap.write_text(str(os.getpid()))
            while trap.exists():
                time.sleep(0.05)
        return Score(len(item.trace.spans) % 2 == 0, blame=item.trace.spans.last)
"""
SCORES = """
    SELECT pack, stage, item_id, span_id, outcome, score, reason, blamed_span_id FROM scores
    WHERE run_id {} ORDER BY ALL"""
SAME = (
    "FROM spans ORDER BY trace_id, span_id",
    "FROM logs ORDER BY ALL",
    "FROM traces ORDER BY trace_id",
    "FROM tool_calls ORDER BY ALL",
    SCORES.format("LIKE 'live-%'"),
)


def traffic():
    spans, rng = [], random.Random(0)
    for trace in range(1, TRACES + 1):
        spans += whole(trace, rng.choice(["Done.", ""]))
        for number in range(4, rng.randrange(4, 8)):
            spans.append(tool(trace, number=number, status=rng.choice(["OK", "OK", "ERROR"])))
    return spans, [log(trace) for trace in range(1, TRACES, 7)]


def requests_of(spans, logs):
    """A trace is torn over several requests, and a third of the records are sent twice."""
    rng, records = random.Random(1), [*spans, *logs]
    records += rng.sample(records, len(records) // 3)
    rng.shuffle(records)
    for at in range(0, len(records), 12):
        part = records[at : at + 12]
        yield Batch([one for one in part if one in spans], [one for one in part if one in logs])


def post(server, batch):
    for document in json_documents(batch):
        signal = "traces" if "resourceSpans" in document else "logs"
        reply = server.http.post(f"/v1/{signal}", json=document)
        if not reply.is_success:
            break
    return reply


def spray(servers, batches):
    """As exporters behind a load balancer: what is not acknowledged goes to another collector."""

    def deliver(batch):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if post(random.choice(servers), batch).is_success:
                    return
        raise TimeoutError

    with ThreadPoolExecutor(4) as exporters:
        list(exporters.map(deliver, batches))


@pytest.fixture
def parts():
    with ExitStack() as started:
        yield started


def test_nothing_is_lost_or_doubled_and_the_scores_are_the_embedded_stores(
    parts, db, tmp_path, monkeypatch
):
    s3 = parts.enter_context(S3(tmp_path / "s3", program("weed")))
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    cluster, trap = parts.enter_context(Cluster(workers=2)), tmp_path / "trap"
    pack = write_pack(tmp_path, PACK, CHECKS.format(trap=str(trap)))
    packs = ["--pack", "agent-health", "--pack", pack]
    duties = ["--coordinator", "--cluster", cluster.address, *packs]

    def serve(name, *options):
        return parts.enter_context(Server(tmp_path / name, "--db", LAKE, *options))

    spans, logs = traffic()
    batches = list(requests_of(spans, logs))
    coordinator, collector = serve("first", *duties), serve("second")
    trap.touch()
    spray([coordinator, collector], batches[:20])

    # A worker dies in the user's scorer, and a collector with requests in hand.
    eventually(lambda: bool(trap.read_text()), True)
    scoring = psutil.Process(int(trap.read_text()))
    [busy] = [one for one in cluster.workers if one.pid in [p.pid for p in scoring.parents()]]
    busy.kill()
    trap.unlink()
    with ThreadPoolExecutor(1) as meanwhile:
        stored = coordinator.rows("SELECT count(*) FROM spans")
        sending = meanwhile.submit(spray, [coordinator, collector], batches[20:40])
        eventually(lambda: coordinator.rows("SELECT count(*) FROM spans") > stored, True)
        collector.kill()
        sending.result()

    # With the coordinator dead too, a new collector goes on taking spans.
    collector = serve("third")
    coordinator.kill()
    spray([collector], batches[40:-1])
    acknowledged = {(s.trace_id, s.span_id) for batch in batches[:-1] for s in batch.spans}
    assert collector.rows("SELECT trace_id, span_id FROM spans ORDER BY ALL") == [
        list(key) for key in sorted(acknowledged)
    ]

    coordinator = serve("fourth", *duties)
    s3.kill()
    for server in (coordinator, collector):
        refusal = post(server, batches[-1])
        assert (refusal.status_code, "retry-after" in refusal.headers) == (503, True)
    s3.start()
    for server in (coordinator, collector):
        eventually(lambda: post(server, batches[-1]).status_code, 200)  # noqa: B023

    spanscore("replay", write_traces(tmp_path / "all.json", spans, logs), *packs, "--db", db)
    coordinator.wait_until_scored()
    with Server(db, "--no-scoring") as embedded:
        assert len(embedded.rows(SAME[0])) == len(spans)
        for query in SAME:
            assert collector.rows(query) == embedded.rows(query), query
    for server in (coordinator, collector):
        assert "Traceback" not in server.output
        assert s3.environment["AWS_SECRET_ACCESS_KEY"] not in server.output

    ran = spanscore("run", pack, "--db", LAKE, "--cluster", cluster.address, "--json")
    run_id = json.loads(ran.stdout)["run_id"]
    live = sql(db, SCORES.format("LIKE 'live-%' AND pack = 'own'"))
    assert collector.rows(SCORES.format(f"= '{run_id}'")) == [list(row.values()) for row in live]
    assert {row["outcome"] for row in live} == {"passed", "failed"}
