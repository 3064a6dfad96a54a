"""The outcomes of the cells that share a suite, lined up by item. NaN is a figure not known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spanscore.evals.outcomes import Outcomes, pass_rate, read_outcomes
from spanscore.store import results
from spanscore.store.api import Store

Figures = NDArray[np.float64]

_INPUT_LENGTH = 80


@dataclass
class Columns:
    tries: list[str]  # a letter for each try at an item; empty where the cell lacks the item
    sessions: list[str | None]
    means: Figures  # of the item's stages
    cost_usd: Figures
    duration_ms: Figures

    @cached_property
    def rates(self) -> Figures:
        return self._rates("")

    @cached_property
    def rate_bounds(self) -> tuple[Figures, Figures]:
        """With errors counted as failures, and as passes."""
        return self._rates("f"), self._rates("p")

    @cached_property
    def mean_bounds(self) -> tuple[Figures, Figures]:
        """A score that erred might have been anything."""
        erred = np.array(["e" in tries for tries in self.tries])
        return np.where(erred, -np.inf, self.means), np.where(erred, np.inf, self.means)

    def listed_means(self) -> list[float | None]:
        return [mean if math.isfinite(mean) else None for mean in self.means.tolist()]

    def _rates(self, error: str) -> Figures:
        return np.array([pass_rate(tries, error) for tries in self.tries], dtype=float)


def read_columns(
    store: Store, runs: Mapping[int, str]
) -> tuple[list[str], list[str | None], dict[int, Columns]]:
    """The items' ids, the start of their inputs, and each cell's columns."""
    query = f"SELECT item_id, left(input, {_INPUT_LENGTH}) FROM items WHERE run_id = $run"
    inputs = dict(map(tuple, results.rows(store.query(query, {"run": next(iter(runs.values()))}))))
    outcomes = {cell: read_outcomes(store, run_id, figures=True) for cell, run_id in runs.items()}
    ids = sorted({id_ for one in outcomes.values() for id_ in one.ids}, key=lambda i: (len(i), i))
    columns = {cell: _lined_up(one, ids) for cell, one in outcomes.items()}
    return ids, list(map(inputs.get, ids)), columns


def _lined_up(outcomes: Outcomes, ids: Sequence[str]) -> Columns:
    own = {id_: place for place, id_ in enumerate(outcomes.ids)}
    places = [own.get(id_, -1) for id_ in ids]  # the last place is given to what is missing

    def figures(column: Sequence[float | None]) -> Figures:
        return np.array([*column, None], dtype=float)[places]

    scores = np.array(list(map(figures, outcomes.scores.values()))).reshape(-1, len(ids))
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0)
    tries, sessions = [*outcomes.tries(), ""], [*outcomes.sessions, None]
    return Columns(
        [tries[place] for place in places],
        [sessions[place] for place in places],
        means,
        figures(outcomes.effort.get("cost_usd", ())),
        figures(outcomes.effort.get("duration_ms", ())),
    )
