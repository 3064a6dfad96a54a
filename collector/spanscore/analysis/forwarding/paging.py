"""Reading a table in the order that its rows were committed, a page of modest size at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from spanscore.otlp.send import MAX_BYTES
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.store.direct import DirectStore
from spanscore.store.following import ORDERS, Place, between

PAGE_ROWS = 2048


class Rows(NamedTuple):
    found: list[tuple[Place, list[Any]]]
    end: Place  # past any rows that were not wanted
    more: bool


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]  # in SQL
    texts: Sequence[str]  # the columns that may be large

    def end(self, store: Store) -> Place:
        query = f"SELECT max(revision) FROM internal.{self.name}"
        return Place(store.query(query)[0][0].as_py() or 0)

    def read(self, store: DirectStore, after: Place) -> Rows:
        """Each step narrows the revisions, so that none reads wide columns of a whole backlog."""
        [[last, ahead]] = results.rows(
            store.query(
                f"SELECT max(revision), count(*) FROM (SELECT revision FROM internal.{self.name}"
                f" WHERE revision > {after.revision} AND revision < {store.horizon()}"
                f" ORDER BY revision LIMIT {PAGE_ROWS})"
            )
        )
        end = Place(last or after.revision)
        if end == after:
            return Rows([], end, more=False)
        if cut := self._cut(store, after, end):
            return Rows(self._between(store, after, cut), cut, more=True)
        return Rows(self._between(store, after, end), end, more=ahead == PAGE_ROWS)

    def _cut(self, store: Store, after: Place, end: Place) -> Place | None:
        """Where a page would be full, if that is before the end. It has at least one row."""
        size = " + ".join(f"coalesce(strlen({text}), 0)" for text in self.texts)
        rows = self._select(store, size, after, end, f"LIMIT {PAGE_ROWS + 1}")
        total = 0
        for number, (_, [size_of_row]) in enumerate(rows):
            total += size_of_row
            if number and (total > MAX_BYTES or number == PAGE_ROWS):
                return rows[number - 1][0]
        return None

    def _between(self, store: Store, after: Place, end: Place) -> list[tuple[Place, list[Any]]]:
        return self._select(store, ", ".join(self.columns), after, end)

    def _select(
        self, store: Store, columns: str, after: Place, end: Place, limit: str = ""
    ) -> list[tuple[Place, list[Any]]]:
        table = store.query(
            f"SELECT revision, {ORDERS[self.name].key} AS key, {columns} FROM internal.{self.name}"
            f" WHERE {between(self.name, after, end)} ORDER BY revision, key {limit}"
        )
        return [(Place(revision, key), rest) for revision, key, *rest in results.rows(table)]
