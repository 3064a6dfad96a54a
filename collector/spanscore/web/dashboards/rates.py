"""Pass rates, with intervals that allow for one trace having several scores."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, NonNegativeInt

from spanscore.errors import SqlError
from spanscore.stats.intervals import clustered_wilson, wilson
from spanscore.web.dashboards.records import Record, checked

K = TypeVar("K", bound=Hashable)

MAX_CLUSTERS = 10_000_000


class _Tally(BaseModel):
    """Independent results or, with `traces`, what each of that many traces got."""

    passed: NonNegativeInt
    failed: NonNegativeInt
    skipped: NonNegativeInt
    errors: NonNegativeInt
    traces: NonNegativeInt | None = None

    @property
    def times(self) -> int:
        return 1 if self.traces is None else self.traces


@dataclass(frozen=True)
class Rate:
    counts: dict[str, int]
    interval: tuple[float, float] | None

    @property
    def value(self) -> float | None:
        judged = self.counts["passed"] + self.counts["failed"]
        return self.counts["passed"] / judged if judged else None


def rate_of(records: Iterable[Record]) -> Rate:
    tallies = [checked(_Tally, record) for record in records]
    columns = {"passed": "passed", "failed": "failed", "error": "errors", "skipped": "skipped"}
    counts = {
        outcome: sum(getattr(tally, column) * tally.times for tally in tallies)
        for outcome, column in columns.items()
    }
    if not any(tally.traces and tally.passed + tally.failed > 1 for tally in tallies):
        return Rate(counts, wilson(counts["passed"], counts["passed"] + counts["failed"]))
    if sum(tally.times for tally in tallies) > MAX_CLUSTERS:
        raise SqlError(f"The rate is of over {MAX_CLUSTERS:,} traces. Narrow the range.")
    clusters: list[tuple[float, int]] = []
    for tally in tallies:
        clusters += [(tally.passed, tally.passed + tally.failed)] * tally.times
    return Rate(counts, clustered_wilson(clusters))


def grouped(records: Iterable[Record], key: Callable[[Record], K]) -> dict[K, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups
