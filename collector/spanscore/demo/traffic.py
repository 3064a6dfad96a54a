"""The demo's traffic: an hour of history, near whose end a worse version ships, then a trickle."""

import math
import threading
import time
from random import Random

from spanscore.demo.customers import Customers
from spanscore.demo.telemetry import RESOURCE, tracer_for
from spanscore.store.api import Store

SEED = 1
HISTORY_MINUTES = 60
SECONDS_BETWEEN_TRACES = 1.5
# Traces are made in an instant. Each starts this long ago, so that it has ended by now.
LAG_SECONDS = 10
NEW_VERSION = "1.5.0"
SHIPPED_SECONDS_AGO = 420


def send_traffic(url: str, stop: threading.Event, stored: int = 0) -> None:
    """Send traces to the server whose base address is `url`, until `stop` is set.

    If it has `stored` the history already, the story goes on from there, with other customers.
    """
    now, ages = time.time(), ages_of_history()
    ages = [] if stored >= len(ages) else ages
    with tracer_for(url) as old, tracer_for(url, NEW_VERSION) as new:
        customers = Customers(old, SEED + stored)
        for age in (age for age in ages if age > SHIPPED_SECONDS_AGO and not stop.is_set()):
            customers.ask(_start_ns(now - age))
        stop.wait(1)  # so that the old version's traces arrive first
        customers.meet_a_worse_bot(new)
        for age in (age for age in ages if age <= SHIPPED_SECONDS_AGO and not stop.is_set()):
            customers.ask(_start_ns(now - age))
        while not stop.wait(SECONDS_BETWEEN_TRACES):
            customers.ask(_start_ns(time.time()))


def stored_traces(store: Store) -> int:
    """How many the demo has sent there before."""
    query = "SELECT count(DISTINCT trace_id) FROM spans WHERE service = $service"
    return int(store.query(query, {"service": RESOURCE["service.name"]})[0][0].as_py())


def ages_of_history() -> list[float]:
    """In seconds, oldest first. A quiet hour gets busier until it meets the live rate."""
    random = Random(SEED)
    ages = [0.0]
    while ages[-1] < HISTORY_MINUTES * 60 - 120:
        quietness = 1 - math.exp(-ages[-1] / 1500)
        ages.append(ages[-1] + (SECONDS_BETWEEN_TRACES + 9 * quietness) * random.uniform(0.3, 1.7))
    return ages[::-1]


def _start_ns(moment: float) -> int:
    return int((moment - LAG_SECONDS) * 1e9)
