"""Each item's value on every measure, run by run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from spanscore.analysis.listing import ListedRun
from spanscore.evals.outcomes import ITEMS, Outcomes, pass_rate, select_outcomes
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

Column = Sequence[float | None]

_ITEMS_AT_ONCE = 25_000
_OF_RUNS = f"run_id IN {among('runs')}"
_CRITERIA = f"""
    SELECT run_id, stage, key, list(item_id), list(score) FROM (
        SELECT run_id, stage, key, item_id, avg(value) AS score FROM (
            SELECT run_id, stage, item_id, unnest(
                map_entries(try_cast(details->'scores' AS MAP(TEXT, DOUBLE))), recursive := true)
            FROM scores WHERE {_OF_RUNS} AND contains(details::TEXT, '"scores"'))
        GROUP BY ALL)
    WHERE isfinite(score) GROUP BY ALL ORDER BY stage, key"""


class Measure(NamedTuple):
    kind: Literal["pass_rate", "mean", "criterion"]
    stage: str | None = None  # None for the items as wholes
    criterion: str | None = None


class Measured(NamedTuple):
    outcomes: Outcomes
    columns: dict[Measure, Column]


class Measurer:
    """Reads runs in the order in which they will be wanted: small ones many to a query."""

    def __init__(self, store: Store, wanted: Sequence[ListedRun]) -> None:
        self._store, self._wanted = store, list(reversed(wanted))
        self._held: dict[str, Measured] = {}

    def take(self) -> Measured:
        if self._wanted[-1].run_id not in self._held:
            sizes: dict[str, int] = {}
            for run in reversed(self._wanted):
                sizes[run.run_id] = run.summary["items"]
                if sum(sizes.values()) >= _ITEMS_AT_ONCE:
                    break
            self._held |= _read(self._store, [id_ for id_ in sizes if id_ not in self._held])
        run_id = self._wanted.pop().run_id
        again = any(run.run_id == run_id for run in self._wanted)
        return self._held[run_id] if again else self._held.pop(run_id)


def _read(store: Store, run_ids: Sequence[str]) -> dict[str, Measured]:
    of_runs = {"runs": as_list(run_ids)}
    items, scores = (
        f"(SELECT * REPLACE (run_id || ' ' || item_id AS item_id) FROM {view} WHERE {_OF_RUNS})"
        for view in ("items", "scores")
    )
    together = select_outcomes(store, items, scores, of_runs, figures=True)
    places = defaultdict(list)
    for place, id_ in enumerate(together.ids):
        places[id_.partition(" ")[0]].append(place)
    found = {run_id: _part_of(together, places[run_id]) for run_id in run_ids}
    for run_id, stage, name, ids, values in results.rows(
        store.query(_CRITERIA, of_runs, timeout=600)
    ):
        outcomes, columns = found[run_id]
        by_id = dict(zip(ids, values, strict=True))
        columns[Measure("criterion", stage, name)] = list(map(by_id.get, outcomes.ids))
    return found


def _part_of(whole: Outcomes, places: list[int]) -> Measured:
    def part(column: Sequence[Any]) -> list[Any]:
        return [column[place] for place in places]

    ids = [id_.partition(" ")[2] for id_ in part(whole.ids)]
    stages = {stage: tries for stage in whole.stages if any(tries := part(whole.stages[stage]))}
    outcomes = Outcomes(ids, part(whole.contents), part(whole.sessions), stages)
    columns: dict[Measure, Column] = {
        Measure("pass_rate", stage or None): list(map(pass_rate, outcomes.tries(stage)))
        for stage in (ITEMS, *stages)
    }
    means = {Measure("mean", stage): part(whole.scores[stage]) for stage in stages}
    return Measured(outcomes, columns | means)
