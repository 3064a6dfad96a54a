"""Keeping work that was under way during a deletion from bringing any of it back.

A deletion leaves a marker for each trace and session. What is sent afresh later is new traffic.
"""

import hashlib
import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from spanscore.store import quotations
from spanscore.store.api import Changes, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.rows import EvalCallRow, ItemRow, ScoreRow
from spanscore.store.tables import AMONG, insert
from spanscore.trace.records import Batch

_KEPT_NS = 86_400 * 10**9  # far longer than any piece takes to score
_DOUBT = "doubt"  # a marker for a stretch of time, which starts at its `revision`


class _Marker(NamedTuple):
    digest: str  # an id may itself be personal
    revision: int
    erased_ns: int


class Latecomers:
    """Costs nothing unless something was deleted within the last day."""

    def __init__(self) -> None:
        self._latest_ns = 0
        # Texts that were written in this time may quote what was deleted.
        self._doubtful = range(0)

    def load(self, cursor: Cursor) -> None:
        """What other processes have deleted."""
        [(latest, since_ns, until_ns)] = cursor.execute(
            "SELECT max(erased_ns), min(revision) FILTER (digest = $doubt),"
            " max(erased_ns) FILTER (digest = $doubt) FROM internal.erased",
            {"doubt": _DOUBT},
        ).fetchall()
        self._latest_ns = latest or 0
        if until_ns:
            self._widen_doubt(since_ns, until_ns)

    def mark(self, cursor: Cursor, keys: Collection[str], revision: int) -> None:
        """Keys are ids of traces, sessions and items, and of the runs that lose any."""
        if keys:
            cursor.claim(keys)
            now = self._latest_ns = time.time_ns()
            cursor.delete("erased", "erased_ns < ?", [now - _KEPT_NS])
            insert(cursor, "erased", [_Marker(_digest(key), revision, now) for key in keys])

    def doubt(self, cursor: Cursor, since_ns: int) -> None:
        """A server's alert rules hold their alerts in memory, and save them again."""
        insert(cursor, "erased", [_Marker(_DOUBT, since_ns, now := time.time_ns())])
        self._widen_doubt(since_ns, now)

    def sift(self, cursor: Cursor, changes: Changes, revision: int) -> Changes:
        cursor.claim(map(_key, changes.eval_calls))  # a session's calls name it only as their item
        if self._doubtful:
            changes = quotations.out_of_changes(changes, self._doubtful)
        if time.time_ns() - self._latest_ns > _KEPT_NS:
            return changes
        keys = {*changes.sessions, *(run.run_id for run in changes.runs)}
        for rows in (changes.items, changes.scores, changes.eval_calls):
            keys.update(map(_key, rows))
        if not (markers := _markers(cursor, keys)):
            return changes
        sieve = _Sieve(cursor, changes, markers)
        items = [row for row in changes.items if not sieve.is_late(row)]
        scores = [row for row in changes.scores if not sieve.is_late(row)]
        calls = [row for row in changes.eval_calls if not sieve.is_late(row)]
        self.mark(cursor, sieve.runs_hit, revision)
        traces = changes.adopt.by_trace()
        return replace(
            changes,
            adopt=Batch.joined(traces[id_] for id_ in traces if id_ not in sieve.keys_hit),
            items=items,
            scores=scores,
            eval_calls=calls,
            runs=[
                quotations.without_aggregates(run) if run.run_id in markers else run
                for run in changes.runs
            ],
        )

    def _widen_doubt(self, since_ns: int, until_ns: int) -> None:
        known = self._doubtful or range(since_ns, until_ns)
        self._doubtful = range(min(since_ns, known.start), max(until_ns, known.stop))


class _Sieve:
    def __init__(self, cursor: Cursor, changes: Changes, markers: dict[str, _Marker]) -> None:
        self._markers, self._read_at = markers, changes.revisions | changes.sessions
        self.keys_hit: set[str] = set()
        self.runs_hit: set[str] = set()
        runs = cursor.execute("SELECT run_id, live, started_ns FROM internal.runs").fetchall()
        self._started_ns: dict[str, int] = {
            run_id: started for run_id, live, started in runs if not live
        }
        self._live = {run_id for run_id, live, _ in runs if live}
        # The deletion took these rows, so any that are there now are of new traffic.
        query = (
            f"SELECT key FROM internal.queue WHERE key IN {AMONG} UNION"
            f" SELECT coalesce(trace_id, item_id) AS key FROM internal.items WHERE key IN {AMONG}"
        )
        found = changes.eval_calls and cursor.execute(query, [as_list(markers)] * 2).fetchall()
        self._back = {row[0] for row in found}

    def is_late(self, row: ItemRow | ScoreRow | EvalCallRow) -> bool:
        if not (marker := self._markers.get(key := _key(row))):
            return False
        if row.run_id in self._started_ns:
            if is_late := self._started_ns[row.run_id] < marker.erased_ns:
                self.keys_hit.add(key)
                self.runs_hit.add(row.run_id)
            return is_late
        if isinstance(row, EvalCallRow):
            is_unheard_of = row.run_id in self._live and key not in self._back
            return row.started_ns < marker.erased_ns or is_unheard_of
        return self._read_at.get(key, marker.revision) < marker.revision


def _key(row: ItemRow | ScoreRow | EvalCallRow) -> str:
    return row.trace_id or row.item_id


def _markers(cursor: Cursor, keys: Collection[str]) -> dict[str, _Marker]:
    by_digest = {_digest(key): key for key in keys}
    query = (
        "SELECT digest, max(revision), max(erased_ns) FROM internal.erased"
        f" WHERE digest IN {AMONG} GROUP BY digest"
    )
    rows = cursor.execute(query, [as_list(by_digest)]).fetchall() if keys else []
    return {by_digest[row[0]]: _Marker(*row) for row in rows}


def _digest(key: str) -> str:
    return hashlib.blake2s(key.encode(errors="replace"), digest_size=16).hexdigest()
