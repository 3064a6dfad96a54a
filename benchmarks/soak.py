"""A long run with queries, pages, retention and backups, and then three times too much load."""

import argparse
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import load
from harness import COMMAND, Failure, Report, Server, scores_a_trace, serving, wait_until_scored
from pages import MAIN_PAGES, seconds_for
from senders import KEY, Answer, Endless, acknowledged, flood, offering, statuses

SAMPLES = 40
BACKUPS = 20
OVERLOAD = 3
QUERIES = (
    "select stage, outcome, count(*) from scores group by all",
    "select model, sum(input_tokens), median(duration_ms) from llm_calls group by all",
    "select trace_id from traces where input ilike '%refund%' order by start_time desc limit 20",
)


class Sample(NamedTuple):
    memory_mb: float  # the peak since the last sample
    disk_mb: float
    spans: int
    unscored: int  # spans


@contextmanager
def repeating(
    report: Report, name: str, work: Callable[[], object], pause: float
) -> Iterator[None]:
    stop, done, problems = threading.Event(), [], []

    def repeat() -> None:
        while not stop.wait(pause):
            try:
                done.append(work())
            except (Failure, httpx.HTTPError, subprocess.SubprocessError) as problem:
                problems.append(problem)

    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
            working.result()
    report.figure(name, len(done), least=1)
    if problems:
        report.failure(f"{len(problems)} more", problems[0])


def browse(server: Server) -> None:
    for query in QUERIES:
        server.rows(query)
    for (trace_id,) in server.rows("select arg_max(trace_id, start_time) from traces"):
        for path in MAIN_PAGES.values() if trace_id else ():
            seconds_for(server, path, trace_id)


def back_up(db: Path) -> None:
    words = ["backup", str(db.with_name("backup")), "--db", str(db)]
    done = subprocess.run([*COMMAND, *words], timeout=300, capture_output=True, text=True)
    if done.returncode:
        raise Failure(done.stderr.strip())


def sample(server: Server, db: Path) -> Sample:
    """The file alone: its log fills and empties between checkpoints."""
    [(spans, scores)] = server.rows("select count(*), (select count(*) from scores) from spans")
    unscored = spans - scores // scores_a_trace() * load.SPANS_PER_TRACE
    return Sample(server.memory.take(), db.stat().st_size / 1e6, spans, unscored)


def soak(server: Server, db: Path, report: Report, seconds: float, rate: int) -> None:
    samples, source = [], Endless(batch=100)
    with (
        offering(server.url, source, rate) as answers,
        repeating(report, "Rounds of queries and pages", lambda: browse(server), 2),
        repeating(report, "Backups", lambda: back_up(db), seconds / BACKUPS),
    ):
        started = time.monotonic()
        for number in range(1, SAMPLES + 1):
            time.sleep(max(0, started + seconds * number / SAMPLES - time.monotonic()))
            samples.append(last := sample(server, db))
            print(
                f"  at {time.monotonic() - started:>5,.0f} s: {last.memory_mb:>5,.0f} MB of memory,"
                f" a file of {last.disk_mb:>5,.0f} MB, {last.spans:>9,} spans,"
                f" {last.unscored:>7,} of them still to score",
                flush=True,
            )
    memory, disk, spans, unscored = zip(*samples, strict=True)
    third, fourth = slice(SAMPLES // 2, SAMPLES * 3 // 4), slice(SAMPLES * 3 // 4, None)
    report.figure("Acknowledged", acknowledged(answers) / seconds, "spans/s")
    report.figure("Requests that failed", sum(not one.accepted for one in answers), most=0)
    report.figure("Deleted by retention", acknowledged(answers) - spans[-1], "spans", least=1)
    # Or retention could hide that scoring falls behind.
    report.figure("Still to score, median", statistics.median(unscored) / rate, "s", most=5)
    report.figure("Peak memory", max(memory), "MB", most=1000)
    growth = statistics.median(memory[fourth]) / statistics.median(memory[third])
    report.figure("Memory, the last quarter's median over the third's", growth, most=1.1)
    growth = max(disk[fourth]) / max(disk[third])
    report.figure("File, the last quarter's largest over the third's", growth, most=1.1)


def lost(server: Server, answers: list[Answer]) -> int:
    query = f"select list([key, n::text]) from (select {KEY} as key, count(*) as n from spans"
    stored = dict(server.value(f"{query} group by 1)"))
    return sum(max(0, one.spans - int(stored.get(one.key, 0))) for one in answers if one.accepted)


def overload(server: Server, report: Report, seconds: float, trial_spans: int) -> None:
    source = Endless()

    def catch_up() -> None:
        wait_until_scored(
            server, server.value("select count(*) from spans") // load.SPANS_PER_TRACE
        )

    def trial(when: str) -> tuple[list[Answer], float]:
        started = time.monotonic()
        answers = flood(server.url, source.requests(trial_spans))
        capacity = acknowledged(answers) / (time.monotonic() - started)
        catch_up()
        report.figure(f"{when}: acknowledged", capacity, "spans/s")
        rate = acknowledged(answers) / (time.monotonic() - started)
        report.figure(f"{when}: stored and scored", rate, "spans/s")
        return answers, capacity

    catch_up()
    before, capacity = trial("Before")
    server.memory.take()
    began = time.monotonic()
    with offering(server.url, source, OVERLOAD * capacity) as answers:
        time.sleep(seconds)
    ended = time.monotonic()
    print(f"  Answers: {statuses(answers)}")
    offered = sum(answer.spans for answer in answers) / seconds
    report.figure("Offered, over that rate of acknowledging", offered / capacity, least=2.9)
    report.figure("Acknowledged", acknowledged(answers) / (ended - began), "spans/s")
    report.figure("Shed, by a 503 with Retry-After", sum(one.shed for one in answers), least=1)
    others = sum(not (answer.accepted or answer.shed) for answer in answers)
    report.figure("Any other error", others, most=0)
    report.figure("Slowest answer", max(answer.seconds for answer in answers), "s")
    with offering(server.url, source, 1000) as calm:
        time.sleep(5)
    report.figure("Refused in the calm 5 s after", sum(not one.accepted for one in calm), most=0)
    catch_up()
    report.figure("From its end until all is scored", time.monotonic() - ended, "s")
    report.figure("Peak memory", server.memory.take(), "MB", most=1000)
    after, recovered = trial("After")
    report.figure("Acknowledged after, over before", recovered / capacity, least=0.8)
    everything = [*before, *answers, *calm, *after]
    report.figure("Acknowledged and not stored", lost(server, everything), "spans", most=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="0 leaves only the overload")
    parser.add_argument("--rate", type=int, default=2000, help="spans a second")
    parser.add_argument("--retain", help="by default, a quarter of the run")
    parser.add_argument("--max-size", default="500MB")
    parser.add_argument("--overload-seconds", type=float, default=30)
    parser.add_argument("--trial-spans", type=int, default=100_000, help="to find the capacity")
    asked, report = parser.parse_args(), Report()
    seconds = asked.minutes * 60
    retention = ["--retain", asked.retain or f"{seconds / 4:g}s", "--max-size", asked.max_size]
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "soak.duckdb")
        if seconds:
            report.heading(f"{asked.rate:,} spans a second, with {' '.join(retention)}")
            with serving(db, *retention) as server:
                soak(server, db, report, seconds, asked.rate)
        report.heading("Overload, on that store, without retention so that a loss would show")
        with serving(db) as server:
            overload(server, report, asked.overload_seconds, asked.trial_spans)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
