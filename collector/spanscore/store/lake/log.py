"""The Delta table's log: its versions, and commits, of which storage lets one through at a time."""

import random
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import create_table_with_add_actions
from numpy.typing import NDArray

from spanscore.errors import SpanscoreError, StoreError
from spanscore.store import schema
from spanscore.store.api import OutOfReach
from spanscore.store.lake import layout
from spanscore.store.lake.files import File, is_ours
from spanscore.store.lake.storage import Storage

KEPT_SECONDS = 20 * 60  # how long a reader can go on with a version that has been replaced

_DESCRIPTION = "A spanscore store, in format {}"
_COMMIT_SECONDS = 20.0
_PROPERTIES = {
    "delta.dataSkippingStatsColumns": ",".join(layout.BOUNDED),
    "delta.deletedFileRetentionDuration": f"interval {KEPT_SECONDS} seconds",
    "delta.logRetentionDuration": f"interval {KEPT_SECONDS} seconds",
    "delta.checkpointInterval": "50",
}


class Conflict(Exception):
    """Another commit has changed what this one went by. It is to be worked out again."""


@dataclass(eq=False)
class Version:
    number: int
    by_path: Mapping[str, File]
    seen_at: float = 0.0  # when it was last known to be the latest
    deleted: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # as a reader finds them

    def files(self, part: str) -> list[File]:
        """Oldest rows first."""
        return self._parts.get(part, [])

    @cached_property
    def turn(self) -> int:
        """It rises with each transaction, and is above every revision and row id so far."""
        return max((f.bounds["turn"].greatest for f in self.files(layout.TOUCHED)), default=0)

    @cached_property
    def _parts(self) -> dict[str, list[File]]:
        parts = defaultdict(list)
        for file in sorted(self.by_path.values(), key=_first_row):
            parts[file.part].append(file)
        return dict(parts)


class Log:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        with storage.explained():
            self._table = DeltaTable(storage.lake.root, storage_options=storage.delta_options)
        description = self._table.metadata().description or ""
        if not (found := re.fullmatch(_DESCRIPTION.format(r"(\d+)"), description)):
            raise SpanscoreError(
                f"{storage.lake} is another program's Delta table. Name a new place with --db."
            )
        schema.insist_on_known(str(storage.lake), int(found[1]))
        self._schema = self._table.schema()
        self._version = Version(-1, {})
        self._lock = threading.Lock()
        self._asked_at = 0.0
        self._failure: tuple[float, str] = (0.0, "")

    def latest(self) -> Version:
        """It has all that was committed before the call."""
        called_at = time.monotonic()
        with self._alone():
            if self._asked_at < called_at:  # else another thread has just asked for us
                self._update()
            return self._version

    def commit(
        self, prepare: Callable[[Version], Sequence[File] | None], removed: Sequence[File] = ()
    ) -> None:
        """`prepare` gives the files to add to a version, or raises Conflict.

        A try may go through and lose its answer. `prepare` gives None if it can see that it has.
        """
        deadline = time.monotonic() + _COMMIT_SECONDS
        while time.monotonic() < deadline:
            added = prepare(version := self.latest())
            if added is None or any(file.path in version.by_path for file in added):
                return
            if not all(file.path in version.by_path for file in removed):
                raise Conflict
            if any(time.time() - file.written_at > KEPT_SECONDS / 2 for file in added):
                raise Conflict  # it may soon be taken for a leftover, and deleted
            if self._follow(version, added, removed):
                return
            time.sleep(random.uniform(0, 0.02))
        raise StoreError(f"The lake {self._storage.lake} has too many writers to commit to.")

    def forget_old_versions(self) -> list[str]:
        """Returns the files that no recent one has. Whatever else lies there is left alone."""
        with self._storage.explained():
            options = self._storage.delta_options
            table = DeltaTable(self._storage.lake.root, storage_options=options)
            table.cleanup_metadata()
            return list(filter(is_ours, table.vacuum(dry_run=True, full=True)))

    def _follow(self, version: Version, added: Sequence[File], removed: Sequence[File]) -> bool:
        """Commit as the very next version, unless there is one."""
        with self._alone():
            if self._table.version() != version.number:
                return False
            try:
                self._table.create_write_transaction(
                    [
                        *(file.addition() for file in added),
                        *(file.removal() for file in removed),
                    ],
                    "append",
                    self._schema,
                    layout.PARTITIONS,
                    commit_properties=CommitProperties(max_commit_retries=0),
                    post_commithook_properties=PostCommitHookProperties(cleanup_expired_logs=False),
                )
            except CommitFailedError:
                self._update()
                if self._version is version:  # so it was no other writer that stopped it
                    raise
                return False
        self._storage.make_durable(f"_delta_log/{version.number + 1:020d}.json")
        return True

    def _update(self) -> None:
        asked_at, now = time.monotonic(), time.time()
        self._table.update_incremental()
        if (number := self._table.version()) != self._version.number:
            actions, known = pa.table(self._table.get_add_actions(flatten=True)), self._version
            is_new = pc.invert(pc.is_in(actions["path"], pa.array(known.by_path, pa.string())))
            files = {one.path: one for one in map(File.in_log, actions.filter(is_new).to_pylist())}
            paths = actions["path"].to_pylist()
            self._version = Version(number, {p: files.get(p) or known.by_path[p] for p in paths})
        self._asked_at, self._version.seen_at = asked_at, now

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Threads that were waiting when storage failed do not each wait for it to fail again."""
        called_at = time.monotonic()
        with self._lock:
            if self._failure[0] > called_at:
                raise OutOfReach(self._failure[1])
            try:
                with self._storage.explained():
                    yield
            except StoreError as error:
                self._failure = time.monotonic(), str(error)
                raise


def exists(storage: Storage) -> bool:
    return "_delta_log" in storage.names() and _is_table(storage)


def insist_on_room(storage: Storage) -> None:
    ours = ("_", ".", "part=", "lost+found")
    if others := [name for name in storage.names() if not name.startswith(ours)]:
        raise SpanscoreError(
            f"{storage.lake} is no lake, and has other things in it, such as {min(others)}. Name "
            "an empty place for a lake, or a file for the embedded store."
        )


def create(storage: Storage, files: Sequence[File] = ()) -> bool:
    """False if another process was first."""
    insist_on_room(storage)
    with storage.explained():
        try:
            create_table_with_add_actions(
                storage.lake.root,
                Schema.from_arrow(layout.delta_schema()),
                [file.addition() for file in files],
                partition_by=layout.PARTITIONS,
                description=_DESCRIPTION.format(len(schema.MIGRATIONS)),
                configuration=_PROPERTIES,
                # Nobody waits yet, and an S3 server that has just started is slow to take a file.
                storage_options=storage.delta_options | {"timeout": "60s"},
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except DeltaError:
            if _is_table(storage):
                return False
            raise
    storage.make_durable(f"_delta_log/{0:020d}.json")
    return True


def _is_table(storage: Storage) -> bool:
    with storage.explained():
        return DeltaTable.is_deltatable(storage.lake.root, storage.delta_options)


def _first_row(file: File) -> int:
    return int(file.bounds[layout.ROW_ID if layout.ROW_ID in file.bounds else "turn"].least)
