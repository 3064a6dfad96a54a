"""Each trace's newest scores, summed up on its own row, so that dashboards need no join.

Few traces differ in their sums, so these take next to no room, and are quick to group by.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import orjson
import pyarrow as pa

from spanscore.store.api import among, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.revisions import near

COUNTED_AS = {"passed": "passed", "failed": "failed", "skipped": "skipped", "errors": "error"}

_WORST_FIRST = ("failed", "error", "passed", "skipped")
_TRACES_AT_A_TIME = 2000


class Verdict(NamedTuple):
    verdict: str | None  # the trace's outcome
    tallies: str | None  # JSON: a list of [pack, stage, and a count for each of COUNTED_AS]


def columns(
    trace_ids: Iterable[str], scores: Iterable[tuple[str | None, str, str, str]]
) -> dict[str, pa.Array]:
    """For these traces, in order. A score is its trace, pack, stage and outcome."""
    by_trace = defaultdict(list)
    for score in scores:
        by_trace[score[0]].append(score[1:])
    return _as_columns([_summed_up(tuple(by_trace[id_])) for id_ in trace_ids])


def refresh(cursor: Cursor, first_seen: Mapping[str, int]) -> None:
    """Sum these traces up again, from their stored scores."""
    in_order = sorted(first_seen, key=first_seen.__getitem__)
    for at in range(0, len(in_order), _TRACES_AT_A_TIME):
        ids = in_order[at : at + _TRACES_AT_A_TIME]
        nearby = near("first_seen", map(first_seen.__getitem__, ids))
        these = f"{nearby} AND trace_id IN {among()}"
        query = (
            "SELECT trace_id, to_json(list([pack, stage, outcome])) FROM internal.scores"
            f" WHERE {these} AND newest GROUP BY trace_id"
        )
        scores = dict(cursor.execute(query, [as_list(ids)]).fetchall())
        sums = _as_columns([_summed_up_from(scores.get(id_, "[]")) for id_ in ids])
        changed = cursor.arrow(
            "SELECT t.* REPLACE (s.verdict AS verdict, s.tallies AS tallies)"
            " FROM internal.traces t JOIN sums s USING (trace_id)"
            f" WHERE {nearby} AND t.tallies IS DISTINCT FROM s.tallies",
            sums=pa.table({"trace_id": ids, **sums}),
        )
        if changed.num_rows:
            cursor.delete("traces", these, [as_list(changed["trace_id"].to_pylist())])
            cursor.insert("traces", changed)


@contextmanager
def refreshing(cursor: Cursor, run_ids: Collection[str]) -> Iterator[None]:
    """Around the removal of these runs' scores, and of their reruns'."""
    query = (
        "SELECT DISTINCT trace_id, first_seen FROM internal.scores"
        f" WHERE newest AND first_seen IS NOT NULL AND (run_id IN {among('ids')} OR run_id IN"
        f" (SELECT run_id FROM internal.runs WHERE rerun_of IN {among('ids')}))"
    )
    scored = cursor.execute(query, {"ids": as_list(run_ids)}).fetchall() if run_ids else []
    yield
    refresh(cursor, dict(scored))


def _as_columns(found: list[Verdict]) -> dict[str, pa.Array]:
    return {
        name: pa.array([one[at] for one in found], pa.string())
        for at, name in enumerate(Verdict._fields)
    }


@lru_cache(maxsize=64)
def _summed_up_from(listed: str) -> Verdict:
    return _summed_up(tuple(map(tuple, orjson.loads(listed))))


@lru_cache(maxsize=64)
def _summed_up(scores: tuple[tuple[str, str, str], ...]) -> Verdict:
    if not scores:
        return Verdict(None, None)
    counts = Counter(scores)
    tallies = [
        [pack, stage, *(counts[pack, stage, outcome] for outcome in COUNTED_AS.values())]
        for pack, stage in sorted({key[:2] for key in counts})
    ]
    worst = min((key[2] for key in counts), key=_WORST_FIRST.index)
    return Verdict(worst, orjson.dumps(tallies).decode())
