"""A lake on a real S3 server, with two collectors and a Dask cluster, all on this machine.

It needs SeaweedFS's `weed` on the PATH. It measures what each part costs a span, the pages, and
`run --cluster` with one worker and with two.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import load
import psutil
from harness import (
    Failure,
    PeakMemory,
    Report,
    Server,
    command,
    cpu_seconds,
    scores_a_trace,
    serving,
    wait_until,
)
from pages import MAIN_PAGES, OTHER_PAGES, seconds_for
from senders import Endless, acknowledged, flood, offering

sys.path.append(str(Path(__file__).parents[1]))
from tests.cluster import Cluster
from tests.s3 import BUCKET, S3

LAKE = f"s3://{BUCKET}/scale"
LIVE_SPANS_PER_SECOND = 1000
WEIGHING_SECONDS = 2  # each look at a large process takes CPU from the workers


def gauge(server: Server, name: str) -> float:
    lines = server.client.get(f"{server.url}/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(name)), -1)


def wait_for_scores(coordinator: Server) -> None:
    wait_until(lambda: gauge(coordinator, "spanscore_backlog_traces") == 0, "the scores", 2)


def fill(report: Report, coordinator: Server, collector: Server, s3: int, spans: int) -> None:
    report.heading(f"{spans:,} spans through a collector, scored by the coordinator")
    parts = {"collector": collector.process, "coordinator": coordinator.process}
    parts["S3 server"] = psutil.Process(s3)
    before = {name: cpu_seconds(process) for name, process in parts.items()}
    own, started = sum(coordinator.process.cpu_times()[:2]), time.perf_counter()
    answers = flood(collector.url, Endless().requests(spans), connections=8)
    report.figure(
        "Acknowledged", acknowledged(answers) / (time.perf_counter() - started), "spans/s"
    )
    report.figure("Time to an answer, median", median(one.seconds for one in answers), "s")
    wait_for_scores(coordinator)
    report.figure("Stored and scored", spans / (time.perf_counter() - started), "spans/s")
    own = sum(coordinator.process.cpu_times()[:2]) - own
    for name, process in parts.items():
        report.figure(
            f"CPU a span, {name}", (cpu_seconds(process) - before[name]) / spans * 1e6, "µs"
        )
    report.figure("    of the coordinator's, other than scoring", own / spans * 1e6, "µs")
    for name, server in (("collector", collector), ("coordinator", coordinator)):
        report.figure(f"Peak memory, {name}", server.memory.take(), "MB")
    report.figure("In the lake", gauge(coordinator, "spanscore_store_bytes") / spans, "B/span")
    scores = spans // load.SPANS_PER_TRACE * scores_a_trace()
    counts = collector.rows("select (select count(*) from spans), count(*) from scores")
    if counts != [[spans, scores]]:
        raise Failure(f"the lake has {counts} spans and scores, not {spans} and {scores}")


def time_pages(report: Report, server: Server, ids: list[str]) -> None:
    """Each page once for each of these traces."""
    for name, path in (MAIN_PAGES | OTHER_PAGES).items():
        if "recent result" not in name:
            first, *later = (seconds_for(server, path, id_) for id_ in ids)
            most = 2 if "overview" in name else None
            report.figure(f"{name}: first load", first, "s", most=most)
            report.figure("    median after", median(later), "s", most=most)


def browse(report: Report, coordinator: Server, collector: Server, rounds: int) -> None:
    ids = coordinator.value("select list(trace_id) from (from traces using sample 100)")
    report.heading("Pages on the collector, which has shown none yet")
    time_pages(report, collector, random.sample(ids, rounds))
    report.heading(f"And as {LIVE_SPANS_PER_SECOND:,} spans a second arrive")
    with offering(collector.url, Endless(batch=100), LIVE_SPANS_PER_SECOND) as answers:
        time_pages(report, collector, random.sample(ids, rounds))
        lag = collector.value(
            "select median(epoch(scored_at - start_time) - duration_ms / 1000) from scored_traces"
            " where start_time > now() - interval 30 second"
        )
    report.figure("From a trace's end to its scoring, median", lag, "s")
    report.figure("Time to an answer, median", median(one.seconds for one in answers), "s")
    wait_for_scores(coordinator)


def run_on(report: Report, workers: int) -> float:
    with Cluster(workers) as cluster:
        memories = [PeakMemory(worker.pid, WEIGHING_SECONDS) for worker in cluster.workers]
        processes = [psutil.Process(worker.pid) for worker in cluster.workers]
        for process, core in zip(processes, sorted(os.sched_getaffinity(0)), strict=False):
            process.cpu_affinity([core])  # or one worker alone would read on every core
        before, own = sum(map(cpu_seconds, processes)), sum(os.times()[2:4])
        words = ["run", "agent-health", "--db", LAKE, "--cluster", cluster.address, "--json"]
        done = command(*words, weigh_every=WEIGHING_SECONDS)
        spans = json.loads(done.output)["items"] * load.SPANS_PER_TRACE
        report.heading(f"run --cluster on {spans:,} stored spans. Workers: {workers}")
        report.figure("Scored", spans / done.seconds, "spans/s")
        spent = sum(map(cpu_seconds, processes)) - before
        report.figure("CPU a span, workers", spent / spans * 1e6, "µs")
        report.figure("CPU a span, the command", (sum(os.times()[2:4]) - own) / spans * 1e6, "µs")
        report.figure("Peak memory, a worker", max(one.take() for one in memories), "MB")
        half = len(samples := memories[0].samples) // 2
        growth = max(samples[half:]) / max(samples[:half])
        report.figure("    in the run's second half, over its first", growth, most=1.2)
        report.figure("Peak memory, the command", done.peak_megabytes, "MB")
    return done.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=6, help="how often to ask for each page")
    asked, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as folder, S3(Path(folder)) as s3:
        os.environ.update(s3.environment)
        with serving(LAKE, "--coordinator") as coordinator, serving(LAKE) as collector:
            fill(report, coordinator, collector, s3.process.pid, asked.spans)
            browse(report, coordinator, collector, asked.rounds)
        one, two = run_on(report, 1), run_on(report, 2)
        report.figure("Two workers' speed, over one's", one / two, least=1.6)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
