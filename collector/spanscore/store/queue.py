"""The traces and sessions that are still to be scored, lane by lane."""

import time
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from spanscore.store.api import MAIN_LANE, FollowUp, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.raw import Arrival
from spanscore.store.tables import AMONG, select

_LONG_AGO = 0.0


class Waiting(NamedTuple):
    lane: str
    key: str
    revision: int
    rooted: bool
    arrived_at: float


class Due(NamedTuple):
    revisions: dict[str, int]  # by key, longest due first
    next_at: float | None  # when another trace falls due, if nothing more arrives


def join(cursor: Cursor, arrivals: Iterable[Arrival]) -> None:
    rows = [Waiting(MAIN_LANE, n.trace_id, n.revision, n.rooted, n.arrived_at) for n in arrivals]
    cursor.append("queue", rows)


def join_sessions(
    cursor: Cursor, lanes: Iterable[str], keys: Collection[str], revision: int
) -> None:
    """A session has no revision of its own, so it gets that of this commit."""
    now = time.time()
    cursor.append("queue", [Waiting(to, key, revision, True, now) for to in lanes for key in keys])


def due(
    cursor: Cursor,
    lane: str,
    now: float,
    settle: float,
    timeout: float,
    limit: int,
    taken: Collection[str],
) -> Due:
    """Traces that have been quiet for `settle` seconds with a root, or `timeout` without."""
    rows = cursor.execute(
        "SELECT key, max(revision), max(arrived_at) + if(bool_or(rooted), ?, ?) AS due_at"
        f" FROM internal.queue WHERE lane = ? AND key NOT IN {AMONG}"
        " GROUP BY key ORDER BY due_at LIMIT ?",
        [settle, timeout, lane, as_list(taken), limit + 1],
    ).fetchall()
    revisions = {id_: revision for id_, revision, due_at in rows[:limit] if due_at <= now}
    return Due(revisions, rows[len(revisions)][2] if len(rows) > len(revisions) else None)


def move_on(
    cursor: Cursor, lane: str, revisions: Mapping[str, int], follow_ups: Iterable[FollowUp]
) -> None:
    """Take traces out of a lane, up to the revision that was scored, and into the next lanes."""
    these, parameters = f"lane = ? AND key IN {AMONG}", [lane, as_list(revisions)]
    rows = select(cursor, "queue", Waiting, f"{these} ORDER BY arrived_at", parameters)
    cursor.delete("queue", these, parameters)
    newer = [row for row in rows if row.revision > revisions[row.key]]
    done = {row.key: row for row in rows if row.revision <= revisions[row.key]}
    onward = [done[id_]._replace(lane=to, rooted=True) for to, id_ in follow_ups if id_ in done]
    cursor.append("queue", newer + onward)


def hurry(cursor: Cursor, keys: Collection[str]) -> None:
    cursor.rewrite("queue", f"{_LONG_AGO} AS arrived_at", f"key IN {AMONG}", [as_list(keys)])


def count(
    cursor: Cursor, lanes: Collection[str], keys: Collection[str] | None, also: str | None = None
) -> int:
    """`also` is a query of keys that are about to join."""
    waiting = f"SELECT key FROM internal.queue WHERE lane IN {AMONG}"
    query = f"SELECT count(DISTINCT key) FROM ({waiting}{f' UNION ALL {also}' if also else ''})"
    parameters = [as_list(lanes)]
    if keys is not None:
        query += f" WHERE key IN {AMONG}"
        parameters.append(as_list(keys))
    return int(cursor.execute(query, parameters).fetchall()[0][0])


def count_elsewhere(cursor: Cursor, lanes: Collection[str]) -> int:
    query = f"SELECT count(DISTINCT key) FROM internal.queue WHERE lane NOT IN {AMONG}"
    return int(cursor.execute(query, [as_list(lanes)]).fetchall()[0][0])
