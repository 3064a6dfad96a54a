"""What a reader asks a dashboard to show, and the traces that this comes to."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, Query

from spanscore.errors import SpanscoreError
from spanscore.evals.times import read_time
from spanscore.store.api import Store
from spanscore.web.access.conditions import vouch_for
from spanscore.web.dashboards.relations import FILTERS
from spanscore.web.dashboards.time_range import HOUR, RANGES, TimeRange, choose_range
from spanscore.web.links import url


@dataclass(frozen=True)
class Choice:
    """As it stands in the address. Either end of a range of one's own overrides `range`."""

    range: str = ""
    start: Annotated[str, Query(alias="from")] = ""
    end: Annotated[str, Query(alias="to")] = ""
    service: str = ""
    environment: str = ""
    version: str = ""

    @property
    def filters(self) -> dict[str, str | None]:
        return {name: getattr(self, name) or None for name in FILTERS}

    @property
    def query(self) -> dict[str, str | None]:
        return {"range": self.range, "from": self.start, "to": self.end, **self.filters}

    def resolve(self, store: Store, default_range: str = "fit") -> "Scope":
        name, now = self.range or default_range, datetime.now(UTC)
        if name not in RANGES:
            raise SpanscoreError(f"There is no range “{name}”. The ranges are {', '.join(RANGES)}.")
        if not self.start and not self.end:
            return Scope(choose_range(store, name, now, self.filters), self.filters)
        end = read_time(self.end) if self.end else now
        start = read_time(self.start) if self.start else end - HOUR
        if start >= end:
            raise SpanscoreError("The range has to start before it ends.")
        return Scope(TimeRange(start, end, TimeRange.covering(start, end).bucket), self.filters)


Chosen = Annotated[Choice, Depends()]


@dataclass(frozen=True)
class Scope:
    range: TimeRange
    filters: Mapping[str, str | None]

    @property
    def parameters(self) -> dict[str, str | None]:
        return {**dict.fromkeys(FILTERS), **self.filters, **self.range.parameters}

    def traces_url(self, link: Mapping[str, Any], bucket: datetime | None = None) -> str:
        """The list of the traces behind a row, or behind one of a chart's buckets."""
        start, end = self.range.start, self.range.end
        if bucket and start - self.range.bucket < bucket < end:
            start, end = max(start, bucket), min(end, bucket + self.range.bucket)
        times = {"from": start.isoformat(), "to": end.isoformat()}
        if condition := link.get("where"):
            vouch_for(condition)
        return url("/traces", **{**times, **self.filters, **link})
