"""The stretch of time that a dashboard shows, and the default one, which fits the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, get_args

from spanscore.analysis.browsing.recency import widening
from spanscore.store.api import Store
from spanscore.store.views import OF_INTEREST
from spanscore.web.dashboards.relations import FILTERED, FILTERS

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)

_LENGTHS = {"15m": 15 * MINUTE, "1h": HOUR, "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
RangeName = Literal["fit", "15m", "1h", "24h", "7d", "30d", "all"]
RANGES = get_args(RangeName)

_MAX_BUCKETS = 72
_BUCKETS = [
    *(timedelta(seconds=n) for n in (1, 2, 5, 10, 15, 30)),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28, 91, 364, 3640)),
]
_BUCKET_ORIGIN = datetime(2000, 1, 3, tzinfo=UTC)  # that of DuckDB's time_bucket
_CLOCK_SKEW = 5 * MINUTE


class Burst(NamedTuple):
    """Traces that started with no long pause between them."""

    first: datetime
    last: datetime
    traces: int


@dataclass(frozen=True)
class TimeRange:
    start: datetime
    end: datetime  # not included
    bucket: timedelta

    @classmethod
    def covering(cls, first: datetime, last: datetime) -> "TimeRange":
        """Whole buckets, so that the first bar is not cut short."""
        first = min(first, last - MINUTE)
        bucket = next(size for size in _BUCKETS if (last - first) / size <= _MAX_BUCKETS)
        start, last_start = (time - (time - _BUCKET_ORIGIN) % bucket for time in (first, last))
        return cls(start, last_start + bucket, bucket)

    def bucket_of(self, time: datetime) -> datetime:
        return time - (time - _BUCKET_ORIGIN) % self.bucket

    @property
    def parameters(self) -> dict[str, str]:
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "bucket": f"{self.bucket.total_seconds():.0f} seconds",
        }


def choose_range(
    store: Store, name: str, now: datetime, filters: Mapping[str, str | None] | None = None
) -> TimeRange:
    """The range that one of RANGES stands for."""
    if name in _LENGTHS:
        return TimeRange.covering(now - _LENGTHS[name], now)
    for within in ["true"] if name == "all" else widening(store):
        bursts = _bursts(store, now, within, filters or dict.fromkeys(FILTERS))
        if sum(burst.traces for burst in bursts if burst.first <= now + _CLOCK_SKEW) > 1:
            break
    if not bursts:
        return TimeRange.covering(now - HOUR, now)
    if name == "all":
        return TimeRange.covering(bursts[0].first, bursts[-1].last)
    return TimeRange.covering(*_fit(bursts, now))


def _fit(bursts: Sequence[Burst], now: datetime) -> tuple[datetime, datetime]:
    bursts = [burst for burst in bursts if burst.first <= now + _CLOCK_SKEW] or bursts
    latest = bursts[-1]
    if not now - DAY <= latest.last <= now + _CLOCK_SKEW:
        kept = _without_strays(bursts)
        return kept[0].first, kept[-1].last
    if latest.traces > 1:
        return max(latest.first, latest.last - DAY), latest.last
    # Traffic this thin shows nothing by its latest trace alone.
    return next(b.first for b in bursts if b.last >= now - 7 * DAY), latest.last


def _without_strays(bursts: Sequence[Burst]) -> Sequence[Burst]:
    """A trace far from all others has a wrong clock, unless most traces are like that."""
    longest_pause = HOUR if 2 * len(bursts) <= sum(b.traces for b in bursts) else 30 * DAY
    return [burst for burst in _merged(bursts, longest_pause) if burst.traces > 1] or bursts


def _bursts(
    store: Store, now: datetime, within: str, filters: Mapping[str, str | None]
) -> list[Burst]:
    hours = store.query(
        f"""SELECT min(start_time) AS first, max(start_time) AS last, count(*) AS traces
        FROM internal.traces
        WHERE {within} AND start_time IS NOT NULL AND {FILTERED} AND {OF_INTEREST}
        GROUP BY epoch_ms(start_time) // 3600000, start_time > $horizon ORDER BY first""",
        {"horizon": (now + _CLOCK_SKEW).isoformat(), **filters},
    )
    groups = [Burst(**row) for row in hours.to_pylist()]
    past = sum(group.first <= now + _CLOCK_SKEW for group in groups)
    return _merged(groups[:past], HOUR) + _merged(groups[past:], HOUR)


def _merged(bursts: Sequence[Burst], longest_pause: timedelta) -> list[Burst]:
    merged: list[Burst] = []
    for burst in bursts:
        if merged and burst.first - merged[-1].last <= longest_pause:
            earlier = merged.pop()
            burst = Burst(earlier.first, burst.last, earlier.traces + burst.traces)
        merged.append(burst)
    return merged
