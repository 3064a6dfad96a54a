"""Where a chart's marks go. Places are percentages, so a chart stretches and its text does not."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from spanscore.analysis.reports.blocks import Chart, Mark, Tone, Unit
from spanscore.analysis.reports.figures import between, written
from spanscore.analysis.reports.text import one_line

_LONGEST_COLUMN_LABEL = 12  # bars with longer labels lie down, where a label has room
_LONGEST_TICK = 18
_CHARACTERS_ACROSS = {"narrow": 38, "wide": 84}


class Tick(NamedTuple):
    at: float
    text: str
    shown: str = ""  # in which of the widths


class Point(NamedTuple):
    """`x` is its place among the marks. `at`, `low` and `high` are places on the scale."""

    label: str
    series: str
    x: float
    at: float | None
    low: float | None
    high: float | None
    value: str
    interval: str
    tone: Tone | None


class Series(NamedTuple):
    name: str
    points: list[Point]

    @property
    def line(self) -> str:
        """An SVG path, with a gap wherever a value is unknown."""
        return "".join(_path([(p.x, p.at) for p in run]) for run in self._runs("at"))

    @property
    def band(self) -> str:
        return "".join(
            _path([*((p.x, p.high) for p in run), *((p.x, p.low) for p in reversed(run))]) + "Z"
            for run in self._runs("low")
        )

    def _runs(self, part: str) -> Iterator[list[Point]]:
        runs = groupby(self.points, lambda point: getattr(point, part) is not None)
        return (list(run) for known, run in runs if known)


@dataclass(frozen=True)
class Drawing:
    series: list[Series]
    ticks: list[Tick]  # of the scale
    labels: list[Tick]  # of the marks
    zero: float | None
    slot: float  # the width that each label's marks share
    in_rows: bool

    @property
    def rows(self) -> list[list[tuple[int, Point]]]:
        """For each label, its points with the numbers of their series."""
        points = [(n, point) for n, series in enumerate(self.series) for point in series.points]
        points.sort(key=lambda pair: pair[1].x)
        return [list(row) for _, row in groupby(points, lambda pair: pair[1].x)]


def drawn(chart: Chart) -> Drawing | None:
    """None where there is nothing to draw."""
    known = {name: list(map(_finite, marks)) for name, marks in chart.series.items()}
    ends = [
        end for marks in known.values() for m in marks for end in (m.value, *(m.interval or ()))
    ]
    values = [end for end in ends if end is not None]
    if not values:
        return None
    steps = _steps(values, chart)
    signed = steps[0] < 0 or chart.unit == "points"
    longest_first = sorted(known.values(), key=len, reverse=True)
    slots = dict.fromkeys(key for marks in longest_first for key in _keys(marks))
    places = {key: round(100 * (n + 0.5) / len(slots), 3) for n, key in enumerate(slots)}

    def at(value: float) -> float:
        return round(100 * (value - steps[0]) / (steps[-1] - steps[0]), 2)

    def point(series: str, mark: Mark, x: float) -> Point:
        ends = (mark.value, *(mark.interval or (None, None)))
        middle, low, high = (None if end is None else at(end) for end in ends)
        value = written(mark.value, chart.unit, signed=signed)
        interval = between(mark.interval, chart.unit, signed=signed) if mark.interval else ""
        return Point(mark.label, series, x, middle, low, high, value, interval, mark.tone)

    def series(name: str, marks: list[Mark]) -> Series:
        points = (point(name, m, places[key]) for m, key in zip(marks, _keys(marks), strict=True))
        return Series(name, sorted(points, key=lambda one: one.x))

    wordy = max(len(label) for label, _ in slots) > _LONGEST_COLUMN_LABEL
    return Drawing(
        [series(name, marks) for name, marks in known.items()],
        ticks=[Tick(at(step), _tick(step, chart.unit)) for step in steps],
        labels=_labels([Tick(x, one_line(key[0], _LONGEST_TICK)) for key, x in places.items()]),
        zero=at(0) if steps[0] <= 0 <= steps[-1] else None,
        slot=100 / len(slots),
        in_rows=chart.kind == "intervals" or (chart.kind == "bars" and wordy),
    )


def _finite(mark: Mark) -> Mark:
    return mark._replace(
        value=mark.value if mark.value is not None and _drawable(mark.value) else None,
        interval=mark.interval if all(map(_drawable, mark.interval or ())) else None,
    )


def _drawable(value: float) -> bool:
    return abs(value) < 1e300  # and so not NaN, with room to round a scale up


def _keys(marks: Sequence[Mark]) -> Iterator[tuple[str, int]]:
    """Series line up by their labels, of which one may come several times."""
    seen: Counter[str] = Counter()
    for mark in marks:
        seen[mark.label] += 1
        yield mark.label, seen[mark.label]


def _steps(values: list[float], chart: Chart) -> list[float]:
    """Round numbers that span the values and zero."""
    low, high = min(0, *values), max(0, *values)
    if chart.unit == "rate" and low >= 0 and high <= 1:
        return [0, 0.25, 0.5, 0.75, 1]
    if high - low < 1e-12:
        low, high = (-0.1, 0.1) if chart.unit == "points" else (0, 1)
    rough = high / 4 - low / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
    if chart.kind == "bars" and all(value == int(value) for value in values):
        step = max(step, 1)  # counts
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [number * step for number in range(first, last + 1)]


def _tick(value: float, unit: Unit) -> str:
    return written(value, unit).replace(".0%", "%").removesuffix(".0")


def _labels(ticks: list[Tick]) -> list[Tick]:
    """As many, evenly spaced, as fit a narrow chart and a wide one."""
    room = max(len(tick.text) for tick in ticks) + 2
    strides = {
        width: math.ceil(len(ticks) / max(1, across // room))
        for width, across in _CHARACTERS_ACROSS.items()
    }
    labels = (
        tick._replace(shown=" ".join(w for w, every in strides.items() if n % every == every // 2))
        for n, tick in enumerate(ticks)
    )
    return [label for label in labels if label.shown]


def _path(points: list[tuple[float, float | None]]) -> str:
    return "M" + "L".join(f"{x:g} {100 - (y or 0):g}" for x, y in points)
