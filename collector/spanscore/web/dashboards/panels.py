"""What each type of panel makes of its query's rows. Rows of the wrong shape raise SqlError."""

import math
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, NonNegativeInt, ValidationError

from spanscore.errors import SqlError
from spanscore.stats.intervals import wilson
from spanscore.web.dashboards.time_range import TimeRange
from spanscore.web.formats import Unit, show

Record = dict[str, Any]
Units = dict[str, Unit]
M = TypeVar("M", bound=BaseModel)

_NOTE = " note"


class Outcomes(BaseModel):
    name: str | None = None
    note: str | None = None
    passed: NonNegativeInt
    failed: NonNegativeInt
    skipped: NonNegativeInt
    errors: NonNegativeInt

    @property
    def counts(self) -> dict[str, int]:
        return {
            "passed": self.passed,
            "failed": self.failed,
            "error": self.errors,
            "skipped": self.skipped,
        }

    @property
    def pass_rate(self) -> float | None:
        return self.passed / (self.passed + self.failed) if self.interval else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.passed, self.passed + self.failed)


class Figure(NamedTuple):
    name: str
    value: str | Outcomes
    note: str | None


class TraceLine(BaseModel):
    trace_id: str
    start_time: datetime | None
    title: str | None
    note: str | None = None
    outcome: str | None = None
    span_id: str | None = None
    facts: dict[str, str]


class _Point(BaseModel):
    time: datetime
    values: dict[str, float | None]


def checked(model: type[M], record: Record) -> M:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        problems = (f"{each['loc'][-1]}: {each['msg'].lower()}" for each in error.errors())
        raise SqlError(f"The columns do not fit this panel. {'; '.join(problems)}.") from None


def figures(record: Record, units: Units) -> list[Figure]:
    def value_of(name: str) -> str | Outcomes:
        value = record[name]
        return checked(Outcomes, value) if isinstance(value, dict) else _shown(record, name, units)

    return [
        Figure(name, value_of(name), record.get(name + _NOTE))
        for name in record
        if not name.endswith(_NOTE)
    ]


def trace_line(record: Record, units: Units) -> TraceLine:
    others = [name for name in record if name not in TraceLine.model_fields]
    facts = {name: _shown(record, name, units) for name in others}
    return checked(TraceLine, record | {"facts": facts})


def chart(records: list[Record], units: Units, shown: TimeRange) -> dict[str, Any] | None:
    """What charts.js draws, with times in milliseconds. None if no value is known."""
    _, *names = records[0]
    points = sorted(map(_point, records), key=lambda point: point.time)
    if all(value is None for point in points for value in point.values.values()):
        return None
    return {
        "start": shown.start.timestamp() * 1000,
        "end": shown.end.timestamp() * 1000,
        "bucket": shown.bucket.total_seconds() * 1000,
        "unit": units.get(names[0], "number"),
        "times": [point.time.timestamp() * 1000 for point in points],
        "series": [
            {
                "name": name,
                "values": [point.values[name] for point in points],
                "labels": [_shown(point.values, name, units) for point in points],
            }
            for name in names
        ],
    }


def _point(record: Record) -> _Point:
    (_, time), *values = record.items()
    point = checked(_Point, {"time": time, "values": dict(values)})
    point.time = point.time.replace(tzinfo=point.time.tzinfo or UTC)
    point.values = {k: v if math.isfinite(v or 0) else None for k, v in point.values.items()}
    return point


def _shown(record: Record, name: str, units: Units) -> str:
    return show(record[name], units.get(name, "number"))
