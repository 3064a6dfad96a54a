"""Timing the pages, for the benchmarks of growth and of a long run."""

import time
from datetime import UTC, datetime, timedelta

from harness import Failure, Server

# The last hour by its two ends is a new address each time, so it has no earlier result to show.
AFRESH = "?from={hour_ago}&to={now}"
MAIN_PAGES = {
    "List": "/traces",
    "List of failures": "/traces?outcome=failed",
    "Trace": "/traces/{trace_id}",
    "Last-hour overview, afresh": f"/{AFRESH}",
    "Last-hour overview, recent result": "/?range=1h",
}
OTHER_PAGES = {
    f"Last-hour {name} dashboard, afresh": f"/dashboards/{name}{AFRESH}"
    for name in ("quality", "tools", "cost")
}


def seconds_for(server: Server, path: str, trace_id: str) -> float:
    now = datetime.now(UTC).replace(tzinfo=None)
    hour_ago = now - timedelta(hours=1)
    address = path.format(trace_id=trace_id, now=now.isoformat(), hour_ago=hour_ago.isoformat())
    started = time.perf_counter()
    page = server.client.get(server.url + address)
    seconds = time.perf_counter() - started
    if not page.is_success or "panel-error" in page.text:
        raise Failure(f"{address} shows an error, with the status {page.status_code}")
    return seconds
