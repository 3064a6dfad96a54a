"""Reading a table in the order that its rows were committed, a page of modest size at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from spanscore.otlp.send import MAX_BYTES
from spanscore.store import results
from spanscore.store.api import Store

PAGE_ROWS = 2048

_LAST_KEY = "~"  # keys are made of digits and lower-case letters


class Place(NamedTuple):
    """Where a row stands. Its JSON is part of the store's format."""

    revision: int
    key: str = _LAST_KEY


class Rows(NamedTuple):
    found: list[tuple[Place, list[Any]]]
    end: Place  # past any rows that were not wanted
    more: bool


@dataclass(frozen=True)
class Table:
    """The fields are SQL."""

    name: str
    columns: Sequence[str]
    key: str  # tells apart the rows of one revision
    texts: Sequence[str]  # the columns that may be large
    wanted: str

    def end(self, store: Store) -> Place:
        return Place(store.query(f"SELECT max(revision) FROM {self.name}")[0][0].as_py() or 0)

    def read(self, store: Store, after: Place) -> Rows:
        """Each step narrows the revisions, so that none reads wide columns of a whole backlog."""
        [[last, ahead]] = results.rows(
            store.query(
                f"SELECT max(revision), count(*) FROM (SELECT revision FROM {self.name}"
                f" WHERE revision > $first ORDER BY revision LIMIT {PAGE_ROWS})",
                {"first": after.revision},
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
        first = after.revision + (after.key == _LAST_KEY)
        table = store.query(
            f"""
            SELECT revision, {self.key} AS key, {columns} FROM {self.name}
            WHERE revision BETWEEN $first AND $last AND {self.wanted}
                AND (revision > $after OR key > $after_key) AND (revision < $last OR key <= $last_key)
            ORDER BY revision, key {limit}""",
            {
                "first": first,
                "last": end.revision,
                "after": after.revision,
                "after_key": after.key,
                "last_key": end.key,
            },
        )
        return [(Place(revision, key), rest) for revision, key, *rest in results.rows(table)]
