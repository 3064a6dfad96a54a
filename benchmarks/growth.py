"""Ingest, memory and the pages on a small store, and on the same one when it has grown.

One server is filled a step at a time, and each step is timed until it is scored. The pages are
asked for while more spans arrive.
"""

import argparse
import itertools
import random
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import load
from harness import Failure, Report, Server, cpu_seconds, serving, wait_until_scored
from pages import MAIN_PAGES, OTHER_PAGES, seconds_for
from senders import Endless, acknowledged, flood, offering, statuses

LIVE_SPANS_PER_SECOND = 1000
PAUSE_SECONDS = 2  # as between the updates of an open page
DAY_NS = 86_400 * 10**9


class Step(NamedTuple):
    spans_per_second: float
    cpu_microseconds: float  # for each span
    megabytes: float


def stored(server: Server) -> int:
    return int(server.value("select count(*) from spans"))


def fill(server: Server, source: Endless, spans: int, clock: Callable[[], int]) -> Step:
    before = stored(server)
    wait_until_scored(server, before // load.SPANS_PER_TRACE)
    server.memory.take()
    started, cpu = time.perf_counter(), cpu_seconds(server.process)
    answers = flood(server.url, source.requests(spans, clock))
    if not all(answer.accepted or answer.shed for answer in answers):
        raise Failure(f"not every request was taken: {statuses(answers)}")
    spans = acknowledged(answers)
    wait_until_scored(server, (before + spans) // load.SPANS_PER_TRACE)
    seconds, cpu = time.perf_counter() - started, cpu_seconds(server.process) - cpu
    step = Step(spans / seconds, cpu / spans * 1e6, server.memory.take())
    print(
        f"  to {stored(server):>9,} spans: {step.spans_per_second:>6,.0f} spans/s,"
        f" {step.cpu_microseconds:.0f} µs of CPU a span, {step.megabytes:,.0f} MB",
        flush=True,
    )
    return step


def time_pages(server: Server, report: Report, rounds: int) -> None:
    report.heading(f"Pages on {stored(server):,} spans: the first load, then {rounds} more")
    ids = server.value("select list(trace_id) from (select trace_id from traces using sample 1000)")
    seconds, source = defaultdict(list), Endless(batch=100)
    server.memory.take()
    with offering(server.url, source, LIVE_SPANS_PER_SECOND) as answers:
        started = time.perf_counter()
        for pages, times in ((MAIN_PAGES, rounds), (OTHER_PAGES, min(rounds, 3))):
            for _ in range(1 + times):
                time.sleep(PAUSE_SECONDS)
                for name, path in pages.items():
                    seconds[name].append(seconds_for(server, path, random.choice(ids)))
    live = acknowledged(answers) / (time.perf_counter() - started)
    for name, (first, *later) in seconds.items():
        if name in MAIN_PAGES:
            report.figure(f"{name}: first load", first, "s", most=0.5)
            report.figure("    median", load.percentile(later, 0.5), "s")
            report.figure("    95th percentile", load.percentile(later, 0.95), "s", most=0.5)
        else:
            report.figure(f"{name}: median", load.percentile(later, 0.5), "s")
    report.figure("Arriving meanwhile", live, "spans/s")
    report.figure("Peak memory", server.memory.take(), "MB", most=1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=500_000, help="spans; a step is half of it")
    parser.add_argument("--large", type=int, default=5_000_000, help="spans")
    parser.add_argument("--rounds", type=int, default=20, help="how often to ask for each page")
    parser.add_argument(
        "--days", type=float, default=0, help="spread the spans' times over so many, up to now"
    )
    parser.add_argument(
        "--grown", type=Path, help="a store that is large already. It is copied, and not changed"
    )
    asked, report, source = parser.parse_args(), Report(), Endless()
    step = max(asked.small // 2, source.batch)
    sent = itertools.count(step=source.batch)

    def clock() -> int:
        return time.time_ns() - int(max(0, 1 - next(sent) / asked.large) * asked.days * DAY_NS)

    def grow(server: Server, size: int) -> Step:
        report.heading(f"Stored and scored, {step:,} spans at a time")
        steps = max(2, round((size - stored(server)) / step))
        last = [fill(server, source, step, clock) for _ in range(steps)][-1]
        time_pages(server, report, asked.rounds)
        return last

    with tempfile.TemporaryDirectory() as folder:
        with serving(Path(folder, "small.duckdb")) as server:
            small = grow(server, asked.small)
            if not asked.grown:
                large = grow(server, asked.large)
        if asked.grown:
            with serving(shutil.copyfile(asked.grown, Path(folder, "large.duckdb"))) as server:
                large = grow(server, asked.large)
    report.heading("The last step on the large store, over the last on the small one")
    report.figure("Spans a second", large.spans_per_second / small.spans_per_second, least=0.8)
    report.figure("CPU a span", large.cpu_microseconds / small.cpu_microseconds)
    report.figure("Peak memory", large.megabytes / small.megabytes, most=1.2)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
