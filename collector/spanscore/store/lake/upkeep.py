"""Keeping a lake's files few, and letting none outlive its rows for long."""

import time

from spanscore.store.lake import compaction
from spanscore.store.lake.chores import Chores
from spanscore.store.lake.database import LakeDatabase

_COMPACTING_SECONDS = 10.0
_THOROUGH_SECONDS = 3600.0
_VACUUMING_SECONDS = 300.0


class Upkeep:
    def __init__(self, database: LakeDatabase) -> None:
        self._database = database
        self._thorough_at = 0.0
        self._unused: set[str] = set()

    def schedule(self, chores: Chores) -> None:
        chores.every(_COMPACTING_SECONDS, "Compaction", self.compact)
        chores.every(_VACUUMING_SECONDS, "Deleting old files", self.vacuum)

    def compact(self) -> bool:
        """True if there is more to do."""
        thorough = time.monotonic() > self._thorough_at
        has_more = compaction.compact(self._database, thorough=thorough)
        if thorough and not has_more:
            self._thorough_at = time.monotonic() + _THOROUGH_SECONDS
        return has_more

    def vacuum(self) -> None:
        """A file has to look unused twice: by a wrong clock, one about to be committed does."""
        before, self._unused = self._unused, set(self._database.log.forget_old_versions())
        for path in before & self._unused:
            self._database.storage.delete(path)
