"""How fast the pages answer on a large store, while spans keep arriving and being scored.

python benchmarks/pages.py [--spans N] [--store FILE] [--rounds N] [--also PATH]...

With --store, the store is kept, and is only topped up when it is used again.
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import load
from harness import Server, serving

LIVE_SPANS_PER_SECOND = 1000
SPANS_AT_A_TIME = 20_000
PATIENCE_SECONDS = 900
PAUSE_SECONDS = 2  # as between the updates of an open page
# `fit` leaves out a store that was filled over an hour ago, and `all` never does.
# An address with {now} is new each time, so its dashboard has no earlier result to show.
PAGES = ("/", "/?range=all", "/?from={first}&to={now}", "/traces")


def fill(server: Server, spans: int) -> None:
    while (stored := server.value("select count(*) from spans")) < spans:
        count = min(SPANS_AT_A_TIME, spans - stored)
        payloads = load.serialise(load.generate_requests(count, seed=stored + 1))
        sent = load.send(f"{server.url}/v1/traces", payloads)
        assert sent.spans_acknowledged == sent.spans_offered
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.value("select count(*) from traces") * load.SPANS_PER_TRACE < stored:
        if time.monotonic() > deadline:
            raise SystemExit("Not every trace was scored.")
        time.sleep(1)


@contextmanager
def live_load(server: Server) -> Iterator[list[load.Result]]:
    """Gives a list that gets a result for each second's spans."""
    stop, results = threading.Event(), list[load.Result]()

    def send() -> None:
        due = time.monotonic()
        while not stop.wait(max(0, due - time.monotonic())):
            requests = load.generate_requests(LIVE_SPANS_PER_SECOND, seed=time.time_ns())
            results.append(load.send(f"{server.url}/v1/traces", load.serialise(requests), 1))
            due += 1

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield results
    finally:
        stop.set()
        sender.join()


def measure(server: Server, paths: list[str], rounds: int) -> dict[str, object]:
    stored = server.value("select count(*) from spans")
    ids = server.value("select list(trace_id) from (from traces using sample 1000)")
    first = server.value("select strftime(min(start_time), '%Y-%m-%dT%H:%M:%S') from traces")
    seconds = defaultdict(list)
    started = time.perf_counter()
    with live_load(server) as sent:
        for _ in range(rounds):
            time.sleep(PAUSE_SECONDS)
            for path in paths:
                now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")
                address = path.format(id=random.choice(ids), first=first, now=now)
                asked = time.perf_counter()
                page = server.client.get(server.url + address)
                seconds[path].append(time.perf_counter() - asked)
                assert "panel-error" not in page.raise_for_status().text
    live = sum(result.spans_acknowledged for result in sent) / (time.perf_counter() - started)
    return {
        "spans": stored,
        "live_spans_per_second": round(live),
        "rounds": rounds,
        "peak_memory_mb": round(server.memory.megabytes),
        "seconds": {
            path: {
                "first": round(times[0], 3),
                "median": round(load.percentile(times, 0.5), 3),
                "p95": round(load.percentile(times, 0.95), 3),
            }
            for path, times in seconds.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--rounds", type=int, default=40, help="0 only fills the store")
    parser.add_argument("--also", action="append", default=[], metavar="PATH")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = asked.store or Path(folder, "pages.duckdb")
        with serving(db) as server:
            fill(server, asked.spans)
        if asked.rounds:
            with serving(db) as server:
                paths = [*PAGES, "/traces/{id}", *asked.also]
                print(json.dumps(measure(server, paths, asked.rounds), indent=2))


if __name__ == "__main__":
    main()
