"""What there is to forward: stored spans and log records."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spanscore.analysis.forwarding.paging import Table
from spanscore.otlp.signals import LOGS, TRACES, Signal
from spanscore.store.direct import DirectStore
from spanscore.store.following import Place
from spanscore.store.rows import CountedRow
from spanscore.trace.records import LogRecord, SpanRecord

# What has been sent this often, and changed each time, is going round between collectors.
MOST_VERSIONS = 20

_REMEMBERED_SPANS = 50_000


class Entry(NamedTuple):
    place: Place
    record: SpanRecord | LogRecord
    loops: bool = False
    marks: Sequence[CountedRow] = ()  # to be saved once it has gone


class Page(NamedTuple):
    entries: list[Entry]
    end: Place
    more: bool
    since: float | None  # when its first entry was stored, if that is known


class Feed:
    """One kind of record, for one destination."""

    noun: str
    signal: Signal
    table: Table

    def __init__(self, store: DirectStore) -> None:
        self._store = store

    def read(self, after: Place) -> Page:
        raise NotImplementedError

    def gone(self, entries: Sequence[Entry]) -> None:
        """Told of what has been sent, or given up."""

    def _page(self, entries: list[Entry], end: Place, more: bool) -> Page:
        query = "SELECT min(arrived_at) FROM internal.arrivals WHERE revision = $revision"
        first = entries and self._store.query(query, {"revision": entries[0].place.revision})
        return Page(entries, end, more, first[0][0].as_py() if first else None)


class Logs(Feed):
    noun, signal = LOGS.noun, LOGS
    table = Table(
        "logs",
        LogRecord._fields,
        texts=("body", "attributes", "resource", "scope"),
    )

    def read(self, after: Place) -> Page:
        found, end, more = self.table.read(self._store, after)
        return self._page([Entry(place, LogRecord._make(row)) for place, row in found], end, more)


class Spans(Feed):
    """A span that comes back unchanged is not stored again, which ends most loops by itself."""

    noun, signal = TRACES.noun, TRACES
    table = Table(
        "spans",
        SpanRecord._fields,
        texts=("name", "status_message", "attributes", "events", "links", "resource", "scope"),
    )

    def __init__(self, store: DirectStore) -> None:
        super().__init__(store)
        self._versions: Counter[int] = Counter()
        self._earlier: Counter[int] = Counter()

    def read(self, after: Place) -> Page:
        found, end, more = self.table.read(self._store, after)
        entries = [
            Entry(place, SpanRecord._make(row), loops=self._times_sent(place) >= MOST_VERSIONS)
            for place, row in found
        ]
        return self._page(entries, end, more)

    def gone(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._versions[hash(entry.place.key)] = self._times_sent(entry.place) + 1
        if len(self._versions) > _REMEMBERED_SPANS:
            self._earlier, self._versions = self._versions, Counter()

    def _times_sent(self, place: Place) -> int:
        return self._versions[hash(place.key)] or self._earlier[hash(place.key)]
