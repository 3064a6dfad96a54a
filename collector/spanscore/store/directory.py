"""Which revisions may have touched a trace, so that finding it never scans the whole history.

It is a hint, in four bytes of memory a trace: it may name revisions that turn out not to have the
trace, but it never leaves one out. So nothing here has to follow a rollback or a deletion.
"""

import threading
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanscore.store.cursor import Cursor
from spanscore.store.membership import is_among
from spanscore.store.revisions import Revisions

BLOCK_SIZE = 16_384

ALL: list[Revisions] = [(0, 2**63 - 1)]


class _Block(NamedTuple):
    first: int
    last: int
    digests: NDArray[np.uint32]  # sorted

    def may_have(self, digests: NDArray[np.uint32]) -> bool:
        return bool(is_among(digests, self.digests).any())


class Directory:
    """Until it is loaded, any trace may be anywhere."""

    def __init__(self) -> None:
        self._blocks: list[_Block] | None = None
        self._latest: dict[str, int] = {}  # those in no block yet, with the revision they came in
        self._last = 0
        self._reload_at = 0
        self._lock = threading.Lock()

    def load(self, cursor: Cursor) -> None:
        """Nothing else may write meanwhile."""
        arrivals = cursor.execute("SELECT trace_id, revision FROM internal.arrivals")
        blocks = []
        while rows := arrivals.fetchmany(BLOCK_SIZE):
            ids, revisions = zip(*rows, strict=True)
            blocks.append(_Block(min(revisions), max(revisions), _digests(ids)))
        with self._lock:
            self._blocks, self._latest = blocks, {}
        self._reload_at = 2 * len(blocks) + 64

    @property
    def is_loaded(self) -> bool:
        return self._blocks is not None

    @property
    def is_outgrown(self) -> bool:
        """Loading again whenever it has doubled forgets deleted traces, at a steady cost."""
        return len(self._blocks or ()) >= self._reload_at

    def add(self, trace_ids: Iterable[str], revision: int) -> None:
        """Before the commit, so that no reader comes first."""
        with self._lock:
            if self._blocks is None:
                return
            self._last = revision
            for trace_id in trace_ids:
                self._latest.setdefault(trace_id, revision)
            if len(self._latest) >= BLOCK_SIZE:
                first = min(self._latest.values())
                self._blocks.append(_Block(first, revision, _digests(self._latest)))
                self._latest = {}

    def find(self, trace_ids: Collection[str]) -> list[Revisions]:
        """Ranges that do not overlap. None at all if the traces are new."""
        with self._lock:
            if self._blocks is None:
                return ALL
            blocks = self._blocks.copy()
            latest = [self._latest[id_] for id_ in trace_ids if id_ in self._latest]
            found = [(min(latest), self._last)] if latest else []
        digests = _digests(trace_ids)
        found += [(block.first, block.last) for block in blocks if block.may_have(digests)]
        return _merged(found)


def _digests(trace_ids: Collection[str]) -> NDArray[np.uint32]:
    return np.sort(np.fromiter(map(hash, trace_ids), np.int64).astype(np.uint32))


def _merged(ranges: list[Revisions]) -> list[Revisions]:
    merged: list[Revisions] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged
