"""The panels over time, as the JSON that charts.js draws. Times are in milliseconds."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from pydantic import BaseModel

from spanscore.analysis.browsing.filters import Outcome
from spanscore.errors import SqlError
from spanscore.web.dashboards.rates import grouped, rate_of
from spanscore.web.dashboards.records import (
    Link,
    Record,
    Units,
    checked,
    link_of,
    shown,
    value_names,
)
from spanscore.web.dashboards.scope import Scope
from spanscore.web.dashboards.spec import Unit

MAX_SERIES = 24

Point = dict[str, Any]
_OUTCOMES = get_args(Outcome)


class _Row(BaseModel):
    time: datetime
    values: dict[str, float | None] = {}


def amounts(records: list[Record], units: Units, scope: Scope) -> dict[str, Any] | None:
    names = [name for name in value_names(records[0])[1:] if name != "series"]
    if not names or ("series" in records[0] and len(names) > 1):
        raise SqlError("A chart needs a time, then either numbers, or `series` and one number.")

    def points() -> Iterator[tuple[str, Point]]:
        for record in records:
            time = _time(record)
            row = checked(_Row, {"time": time, "values": {name: record[name] for name in names}})
            for name, value in row.values.items():
                series = shown(record.get("series", name))
                link = (link_of(record) or {}) | (link_of(record, name) or {})
                link = {"outcome": series, **link} if series in _OUTCOMES else link
                label = shown(record[name], units.get(name))
                yield series, _point(time, value, label, link, scope)

    return _chart(list(points()), units.get(names[0], "number"), scope)


def rates(records: list[Record], units: Units, scope: Scope) -> dict[str, Any] | None:
    points = []
    groups = grouped(records, lambda one: (shown(one.get("series", "pass rate")), _time(one)))
    for (series, time), group in groups.items():
        rate = rate_of(group)
        label = shown(rate.value, "percent")
        if rate.interval:
            label += f" (95% CI {' to '.join(shown(end, 'percent') for end in rate.interval)})"
        label += f"; {', '.join(f'{count:,} {name}' for name, count in rate.counts.items())}"
        point = _point(time, rate.value, label, link_of(group[0]) or {}, scope)
        points.append((series, point | {"interval": rate.interval}))
    return _chart(points, "percent", scope)


def _time(record: Record) -> datetime:
    time = checked(_Row, {"time": next(iter(record.values()))}).time
    return time.replace(tzinfo=time.tzinfo or UTC)


def _point(time: datetime, value: float | None, label: str, link: Link, scope: Scope) -> Point:
    return {
        "time": time.timestamp() * 1000,
        "value": value if math.isfinite(value or 0) else None,
        "label": label,
        "url": scope.traces_url(link, time),
    }


def _chart(points: list[tuple[str, Point]], unit: Unit, scope: Scope) -> dict[str, Any] | None:
    """None if no value is known."""
    if all(point["value"] is None for _, point in points):
        return None
    series: dict[str, list[Point]] = {}
    for name, point in points:
        series.setdefault(name, []).append(point)
    if len(series) > MAX_SERIES:
        raise SqlError(f"The chart has over {MAX_SERIES} series. Group the smaller ones.")
    last_bucket = scope.range.bucket_of(scope.range.end - timedelta.resolution)
    return {
        "start": scope.range.bucket_of(scope.range.start).timestamp() * 1000,
        "end": (last_bucket + scope.range.bucket).timestamp() * 1000,
        "bucket": scope.range.bucket.total_seconds() * 1000,
        "unit": unit,
        "series": [
            {"name": name, "points": sorted(own, key=lambda point: point["time"])}
            for name, own in series.items()
        ],
    }
