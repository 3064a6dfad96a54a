"""Named datasets that are kept in the store. A case is a copy, so it outlives its trace."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanscore.analysis.dataset.choosing import Selection
from spanscore.analysis.dataset.files import write_cases
from spanscore.analysis.dataset.gathering import Dataset
from spanscore.errors import SpanscoreError
from spanscore.evals.item import Item
from spanscore.store.api import Changes, Store
from spanscore.store.saved import Shelf, shelf_sizes

MAX_NAME_LENGTH = 100

_KIND = "dataset:"


@dataclass(frozen=True)
class _Case:
    input: str | None
    expected_output: str | None
    metadata: dict[str, Any]


class Collection:
    """It exists for as long as it has a case."""

    def __init__(self, store: Store, name: str) -> None:
        self.name = " ".join(name.split())
        if not 0 < len(self.name) <= MAX_NAME_LENGTH:
            raise SpanscoreError(f"Give the dataset a name of 1 to {MAX_NAME_LENGTH} characters.")
        self._store, self._shelf = store, Shelf(store, _KIND + self.name, _Case)

    def cases(self) -> list[Item]:
        """In the order that they were added."""
        return [Item(id=id_, **vars(case)) for id_, case in reversed(self._shelf.all().items())]

    def add(self, trace_ids: Sequence[str], *, expect: bool = False) -> Dataset:
        """Returns the account of what was added and what was left out."""
        if not trace_ids:  # which to a Selection means all
            raise SpanscoreError("Choose at least one trace to add.")
        made = Dataset(self._store, Selection(trace_ids), expect=expect, known=self.cases())
        rows = [
            self._shelf.row(case.id, _Case(case.input, case.expected_output, dict(case.metadata)))
            for case in made.cases()
        ]
        self._store.save(Changes(saved=rows))
        return made

    def remove(self, ids: Iterable[str]) -> None:
        self._store.save(Changes(saved=[self._shelf.row(id_, None) for id_ in ids]))


def collected(store: Store) -> dict[str, int]:
    """How many cases each dataset has. The last to be added to comes first."""
    return shelf_sizes(store, _KIND)


def write_collected(store: Store, name: str, path: Path) -> None:
    """In the format that the path's suffix names."""
    if not (cases := Collection(store, name).cases()):
        raise SpanscoreError(f"There is no dataset named “{name}”.")
    write_cases(path, cases)
