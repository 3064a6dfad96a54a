"""The collector's own counters over time. They are kept in memory, for a day."""

import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import NamedTuple

import orjson

from spanscore.errors import StoreError
from spanscore.otlp.tally import Tally
from spanscore.store.api import Store
from spanscore.web.dashboards.time_range import TimeRange

_SECONDS_APART = 5
_SECONDS_KEPT = 24 * 3600


class _Reading(NamedTuple):
    time: datetime
    totals: dict[str, int]
    backlog: int


class Vitals:
    def __init__(self, tally: Tally, store: Store) -> None:
        self._tally, self._store = tally, store
        self._readings = deque([self._read()], maxlen=_SECONDS_KEPT // _SECONDS_APART)
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="vitals", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def as_json(self, shown: TimeRange) -> str:
        """For each bucket, what was counted in it and the backlog at its end."""
        steps = pairwise([*self._readings.copy(), self._read()])
        in_range = (step for step in steps if shown.start <= step[1].time < shown.end)
        rows = []
        for bucket, group in groupby(in_range, lambda step: shown.bucket_of(step[1].time)):
            within = list(group)
            before, last = within[0][0], within[-1][1]
            counts = {name: total - before.totals[name] for name, total in last.totals.items()}
            seconds = (last.time - before.time).total_seconds()
            rows.append({"time": bucket, "seconds": seconds, "backlog": last.backlog, **counts})
        return orjson.dumps(rows).decode()

    def _read(self) -> _Reading:
        backlog = self._store.backlog()
        return _Reading(datetime.now(UTC), self._tally.totals(), backlog)

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_APART):
            with suppress(StoreError):  # the next reading then covers a longer time
                self._readings.append(self._read())
