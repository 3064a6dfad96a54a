"""How long a score takes to show in SQL, and how long 200 small exporters wait for an answer."""

import argparse
import tempfile
import time
from pathlib import Path

import load
from harness import Failure, Report, Server, scores_a_trace, serving, wait_until_scored
from senders import KEY, Endless, Request, acknowledged, flood, offering, statuses

SPANS_PER_SECOND = 1000
SPANS_PER_REQUEST = 100
SETTLE_SECONDS = 1.0
POLL_SECONDS = 0.05
EXPORTERS = 200


def time_to_score(server: Server, report: Report, seconds: float) -> None:
    """From a request's answer to the end of the first query that finds all its traces' scores."""
    source = Endless(SPANS_PER_REQUEST)
    scores = SPANS_PER_REQUEST // load.SPANS_PER_TRACE * scores_a_trace()
    seen: dict[str, float] = {}

    def look() -> bool:
        time.sleep(POLL_SECONDS)
        waiting = [answer.key for answer in answers if answer.accepted and answer.key not in seen]
        if waiting:
            found = server.rows(
                f"select {KEY} from scores where {KEY} in {waiting}"
                f" group by 1 having count(*) >= {scores}"
            )
            seen.update((key, time.monotonic()) for (key,) in found)
        return bool(waiting)

    started = time.monotonic()
    flood(server.url, source.requests(SPANS_PER_REQUEST))
    wait_until_scored(server, SPANS_PER_REQUEST // load.SPANS_PER_TRACE)
    first = time.monotonic() - started
    with offering(server.url, source, SPANS_PER_SECOND) as answers:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            look()
    while look():
        if time.monotonic() > end + 60:
            raise Failure("not every trace was scored within a minute")
    waits = [seen[answer.key] - answer.at for answer in answers if answer.accepted]

    report.heading(
        f"Last span to its score in SQL, for {seconds:g} s with --settle {SETTLE_SECONDS:g}s."
        f" Asking every {POLL_SECONDS:g} s adds to the times."
    )
    report.figure("A new server's first request, which is left out", first, "s")
    report.figure("Acknowledged", acknowledged(answers) / seconds, "spans/s")
    report.figure("Requests that failed", len(answers) - len(waits), most=0)
    report.figure("Median", load.percentile(waits, 0.5), "s")
    report.figure("95th percentile", load.percentile(waits, 0.95), "s", most=SETTLE_SECONDS + 0.5)
    report.figure("Longest", load.percentile(waits, 1), "s")


def small_exporters(server: Server, report: Report, spans: int) -> None:
    requests = [Request(*one) for one in load.serialise(load.generate_requests(spans, batch=1))]
    started, cpu = time.perf_counter(), time.thread_time()
    answers = flood(server.url, requests, EXPORTERS)
    seconds, cpu = time.perf_counter() - started, time.thread_time() - cpu
    times = [answer.seconds for answer in answers]
    stored = server.value("select count(*) from spans")

    report.heading(
        f"{EXPORTERS} exporters, each sending one span a request with no pause"
        f" ({statuses(answers)})"
    )
    report.figure("Acknowledged", acknowledged(answers) / seconds, "spans/s")
    report.figure("The sender's share of one core", cpu / seconds)
    report.figure("Errors, 503 included", len(answers) - acknowledged(answers), most=0)
    report.figure("Acknowledged and not stored", acknowledged(answers) - stored, "spans", most=0)
    report.figure("Median", load.percentile(times, 0.5), "s")
    report.figure("99th percentile", load.percentile(times, 0.99), "s", most=0.5)
    if stored == len(requests):
        wait_until_scored(server, stored // load.SPANS_PER_TRACE)
    report.figure("Peak memory, until all is scored", server.memory.take(), "MB", most=1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of steady load")
    parser.add_argument("--requests", type=int, default=40_000, help="from all exporters together")
    asked, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as folder:
        with serving(Path(folder, "steady.duckdb"), "--settle", f"{SETTLE_SECONDS}s") as server:
            time_to_score(server, report, asked.seconds)
        with serving(Path(folder, "small.duckdb")) as server:
            small_exporters(server, report, asked.requests)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
