"""Small things that people save in a store, such as a pack that was written in the browser."""

import time
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from spanscore.store.api import Changes, Store
from spanscore.store.rows import SavedRow

T = TypeVar("T")


class Shelf(Generic[T]):
    """The things of one kind, by key. Their JSON is part of the store's format."""

    def __init__(self, store: Store, kind: str, type_: type[T]) -> None:
        self._store, self._kind, self._json = store, kind, TypeAdapter(type_)

    def all(self) -> dict[str, T]:
        """The last to be saved comes first."""
        return self._read("true", {})

    def get(self, key: str) -> T | None:
        return self._read("key = $key", {"key": key}).get(key)

    def put(self, key: str, thing: T) -> None:
        self._store.save(Changes(saved=[self.row(key, thing)]))

    def delete(self, key: str) -> None:
        self._store.save(Changes(saved=[self.row(key, None)]))

    def row(self, key: str, thing: T | None) -> SavedRow:
        """To save it, or with None to delete it, together with other changes."""
        value = None if thing is None else self._json.dump_json(thing).decode()
        return SavedRow(self._kind, key, value, time.time_ns())

    def _read(self, where: str, parameters: dict[str, str]) -> dict[str, T]:
        table = self._store.query(
            f"SELECT key, value::TEXT FROM internal.saved WHERE kind = $kind AND {where}"
            " ORDER BY saved_ns DESC",
            {"kind": self._kind, **parameters},
        )
        keys, values = (column.to_pylist() for column in table.columns)
        return dict(zip(keys, map(self._json.validate_json, values), strict=True))


def shelf_sizes(store: Store, prefix: str) -> dict[str, int]:
    """How many things each kind that starts so has, by the rest of its name. Newest first."""
    table = store.query(
        "SELECT substr(kind, length($prefix) + 1), count(*) FROM internal.saved"
        " WHERE starts_with(kind, $prefix) GROUP BY kind ORDER BY max(saved_ns) DESC",
        {"prefix": prefix},
    )
    return dict(zip(*(column.to_pylist() for column in table.columns), strict=True))
