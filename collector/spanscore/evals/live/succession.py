"""An old version of a pack may finish with a session after a newer one has scored its next turn.

A trace is safe from this, since the store drops the scores of a revision that is outdated. A
session has no revision.
"""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import Pack
from spanscore.store.api import Changes, Store, among, as_list
from spanscore.store.results import rows


@dataclass
class _Version:
    name: str
    replaced_ns: int = 0
    successors: set[str] = field(default_factory=set)


class Succession:
    """Which live runs came after which. The lanes of sessions save through it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: dict[str, _Version] = {}
        self._lock = threading.Lock()

    def follow(self, packs: Sequence[Pack]) -> None:
        """These score new traffic from now on."""
        current = {pack.name: live_run_id(pack) for pack in packs}
        with self._lock:
            self._versions |= {run_id: _Version(name) for name, run_id in current.items()}
            for run_id, version in self._versions.items():
                if (newest := current.get(version.name, run_id)) != run_id:
                    version.replaced_ns = version.replaced_ns or time.time_ns()
                    version.successors.add(newest)

    def save(self, run_id: str, changes: Changes) -> None:
        """Without the scores that a later version has given since."""
        with self._lock:
            if (version := self._versions[run_id]).successors:
                given = self._given_since(version, changes)
                changes.scores = [s for s in changes.scores if (s.item_id, s.stage) not in given]
            self._store.save(changes)

    def _given_since(self, version: _Version, changes: Changes) -> set[tuple[str, ...]]:
        table = self._store.query(
            "SELECT item_id, stage FROM internal.scores WHERE scored_ns >= $since"
            f" AND run_id IN {among('runs')} AND item_id IN {among('sessions')}",
            {
                "since": version.replaced_ns,
                "runs": as_list(version.successors),
                "sessions": as_list({score.item_id for score in changes.scores}),
            },
        )
        return set(map(tuple, rows(table)))
