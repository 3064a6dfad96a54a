"""Merging small files, and leaving deleted rows out. Rows keep their ids, so no writer minds."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spanscore.store.lake import files, layout
from spanscore.store.lake.database import LakeDatabase
from spanscore.store.lake.files import FULL_BYTES, File
from spanscore.store.lake.log import KEPT_SECONDS, Version
from spanscore.store.lake.reading import Reader
from spanscore.store.membership import is_among

# Files are merged with this many of about their size, so that a row is rewritten a few times only.
_FAN_IN = 8
_LARGE_BYTES = FULL_BYTES // 2
_BYTES_AT_A_TIME = 2 * FULL_BYTES  # of a table
_DEAD_SHARE = 0.3


def compact(database: LakeDatabase, *, thorough: bool) -> bool:
    """One round. If it is `thorough`, no deleted row is left. True if there is more to do."""
    version = database.log.latest()
    added: list[File] = []
    removed = _outdated_keys(version)
    recent_keys = [file for file in version.files(layout.TOUCHED) if file not in removed]
    for group in _too_many(recent_keys):
        added += _merge(database, group, np.empty(0, np.int64))
        removed += group
    for table in layout.tables():
        new, old = _compact_table(database, version, table, thorough)
        added += new
        removed += old
    if removed:
        database.log.commit(lambda version: added, removed)
    return sum(file.size for file in removed) > _BYTES_AT_A_TIME


def _compact_table(
    database: LakeDatabase, version: Version, table: str, thorough: bool
) -> tuple[list[File], list[File]]:
    reader, notes = database.reader, version.files(layout.deleted_from(table))
    deleted = reader.deleted(version, table)
    dead = _dead_rows(reader, version.files(table), deleted, 0 if thorough else _DEAD_SHARE)
    removed = [file for file, count in dead.items() if count == file.rows]
    living = [file for file in version.files(table) if dead.get(file) != file.rows]
    groups = list(_too_many(living))
    grouped = {file for group in groups for file in group}
    groups += ([file] for file in living if file in dead and file not in grouped)
    added: list[File] = []
    for group in _within(_BYTES_AT_A_TIME, groups):
        added += _merge(database, group, deleted)
        removed += group
    left = np.setdiff1d(deleted, reader.numbers(removed, layout.ROW_ID)) if notes else deleted
    if len(left) < len(deleted) or len(notes) >= _FAN_IN:
        part = layout.deleted_from(table)
        added += database.write({part: [pa.table({layout.ROW_ID: left})]})
        removed += notes
    return added, removed


def _dead_rows(
    reader: Reader, of_table: list[File], deleted: NDArray[np.int64], share: float
) -> dict[File, int]:
    """How many each file has, if they are more than this share of it."""
    counts = {}
    for file in of_table:
        first, last, _ = file.bounds[layout.ROW_ID]
        at_most = deleted.searchsorted(last, "right") - deleted.searchsorted(first)
        if at_most > share * file.rows:
            counts[file] = int(is_among(reader.numbers([file], layout.ROW_ID), deleted).sum())
    return {file: count for file, count in counts.items() if count > share * file.rows}


def _too_many(of_part: list[File]) -> Iterator[list[File]]:
    """Groups to merge. A day that is over gets no more files, so its small ones all go together."""
    alike = defaultdict(list)
    for file in (file for file in of_part if file.size < _LARGE_BYTES):
        is_final = file.day < files.today_for(file.part)
        tier = min(2, int(math.log(_LARGE_BYTES / file.size, _FAN_IN)))
        alike[file.day, None if is_final else tier].append(file)
    for (_, size_class), group in alike.items():
        if len(group) >= (2 if size_class is None else _FAN_IN):
            yield [file for [file] in _within(_BYTES_AT_A_TIME, ([file] for file in group))]


def _within(most_bytes: int, groups: Iterable[list[File]]) -> Iterator[list[File]]:
    for group in groups:
        yield group
        if (most_bytes := most_bytes - sum(file.size for file in group)) < 0:
            return


def _merge(database: LakeDatabase, group: list[File], deleted: NDArray[np.int64]) -> list[File]:
    part, day = group[0].part, group[0].day
    pieces = database.reader.scan(group, layout.schemas()[part].names, without=deleted)
    return files.write(database.storage, part, day, in_filing_order(part, pieces))


def in_filing_order(part: str, pieces: Iterable[pa.Table]) -> Iterable[pa.Table]:
    """Arrivals are the index of traces. The rest stay in the order that they came in."""
    return [pa.concat_tables(pieces).sort_by("trace_id")] if part == "arrivals" else pieces


def _outdated_keys(version: Version) -> list[File]:
    """No transaction that is still under way began before these."""
    before = version.turn - KEPT_SECONDS * 10**6
    return [file for file in version.files(layout.TOUCHED) if file.bounds["turn"].greatest < before]
