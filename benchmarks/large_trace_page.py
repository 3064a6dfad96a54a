"""How fast the page of a very large trace is to open and to use, in Chromium.

python benchmarks/large_trace_page.py [--rounds N]
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Server, serving
from large_inputs import step
from playwright.sync_api import Page, sync_playwright

SPANS = 10_000
MESSAGE_BYTES = 5_000_000
WIDE, DEEP, LONG = (digit * 32 for digit in "123")

seconds: defaultdict[str, list[float]] = defaultdict(list)


def with_a_long_message() -> list[dict[str, Any]]:
    line = "Every order is to be checked against its invoice.\n"
    message = {"role": "user", "content": line * (MESSAGE_BYTES // len(line))}
    root, call = step(1, 0, 2), step(2, 1, 2)
    prompt = {"stringValue": json.dumps({"messages": [message]})}
    call["attributes"].append({"key": "input.value", "value": prompt})
    return [root, call]


def fill(server: Server) -> None:
    numbers = range(1, SPANS + 1)
    for trace_id, spans in {
        WIDE: [step(number, min(number - 1, 1), SPANS) for number in numbers],
        DEEP: [step(number, number - 1, SPANS) for number in numbers],
        LONG: with_a_long_message(),
    }.items():
        scope = {"spans": [span | {"traceId": trace_id} for span in spans]}
        body = {"resourceSpans": [{"scopeSpans": [scope]}]}
        server.client.post(f"{server.url}/v1/traces", json=body).raise_for_status()
    while server.value("select count(distinct trace_id) from scores") < 3:
        time.sleep(0.5)


@contextmanager
def timed(page: Page, what: str) -> Iterator[None]:
    """Until nothing is loading, and the result has been painted."""
    started = time.perf_counter()
    yield
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    seconds[what].append(time.perf_counter() - started)


def use(page: Page) -> None:
    for name, trace_id in (("wide", WIDE), ("deep", DEEP)):
        with timed(page, f"{name}: open"):
            page.goto(f"/traces/{trace_id}")
        with timed(page, f"{name}: another span"):
            page.keyboard.press("k")
        with timed(page, f"{name}: more rows"):
            page.locator(".spans .more button").first.dispatch_event("click")
        with timed(page, f"{name}: find"):
            page.goto(f"/traces/{trace_id}?find=is 5000.")
    with timed(page, "long message: open"):
        page.goto(f"/traces/{LONG}?span={2:016x}")
    with timed(page, "long message: more text"):
        page.locator("#span .more button").first.dispatch_event("click")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder, "large.duckdb")) as server,
        sync_playwright() as playwright,
    ):
        fill(server)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=server.url)
        for _ in range(rounds):
            use(page)
    medians = {what: round(statistics.median(times), 2) for what, times in seconds.items()}
    print(json.dumps({"rounds": rounds, "median_seconds": medians}, indent=2))


if __name__ == "__main__":
    main()
