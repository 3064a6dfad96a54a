"""How each item fared in each stage, in columns: the form in which results are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any

from spanscore.evals.manifest import Manifest
from spanscore.evals.result import OUTCOMES
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store

ITEMS = ""  # in the place of a stage's name: the items as wholes
EFFORT = ("duration_ms", "cost_usd", "input_tokens", "output_tokens")

_LETTERS = "".join(outcome[0] for outcome in OUTCOMES)
_CONTENT = "if(input IS NULL, NULL, left(md5(concat_ws(chr(0), trim(input), expected_output)), 12))"


@dataclass
class Outcomes:
    """An item's tries at a stage are one letter each: `p`assed, `f`ailed, `e`rror or `s`kipped."""

    ids: list[str]
    contents: list[str | None]  # a digest of the input and the expected output
    sessions: list[str | None]
    stages: dict[str, list[str]]
    scores: dict[str, list[float | None]] = field(default_factory=dict)  # means over the tries
    effort: dict[str, list[float | None]] = field(default_factory=dict)  # likewise

    def tries(self, stage: str = ITEMS) -> list[str]:
        return self.stages[stage] if stage else self._overall

    @cached_property
    def _overall(self) -> list[str]:
        return list(map(_overall, zip(*self.stages.values(), strict=True)))


@lru_cache(4096)
def pass_rate(tries: str, error: str = "") -> float | None:
    """Errors are left out, or else counted as the letter given."""
    tries = tries.replace("e", error)
    passed, failed = tries.count("p"), tries.count("f")
    return passed / (passed + failed) if passed + failed else None


def read_outcomes(store: Store, run_id: str, *, figures: bool = False) -> Outcomes:
    """With `figures`, also the scores and the effort."""
    of_run = "WHERE run_id = $run"
    return select_outcomes(store, f"items {of_run}", f"scores {of_run}", {"run": run_id}, figures)


def read_manifest(store: Store, run_id: str) -> Manifest | None:
    query = "SELECT manifest::TEXT FROM runs WHERE run_id = $run AND manifest IS NOT NULL"
    found = store.query(query, {"run": run_id})[0].to_pylist()
    return Manifest.model_validate_json(found[0]) if found else None


def select_outcomes(
    store: Store, items: str, scores: str, parameters: dict[str, Any], figures: bool
) -> Outcomes:
    """`items` and `scores` are SQL for after FROM, with the columns of those views."""
    effort = "".join(f", avg({name}) AS {name}" for name in EFFORT if figures)
    # One query, so that a live run is seen at one moment.
    table = store.query(
        f"""
        WITH tried AS (
            SELECT stage, item_id, repeat, left({OVERALL_SQL}, 1) AS letter, avg(score) AS score,
                min(scored_at) AS time
            FROM {scores} GROUP BY ALL),
        cells AS (
            SELECT stage, item_id, avg(score) AS score, min(time) AS time, count(*) AS tries,
                any_value(letter) AS letter, list(struct_pack(repeat, letter)) AS letters
            FROM tried GROUP BY ALL),
        listed AS (
            SELECT row_number() OVER (ORDER BY time, item_id) - 1 AS place, *
            FROM (SELECT item_id, min(time) AS time FROM cells GROUP BY ALL) LEFT JOIN (
                SELECT item_id, any_value({_CONTENT}) AS content,
                    any_value(session_id) AS session{effort}
                FROM {items} GROUP BY item_id) USING (item_id))
        SELECT NULL AS stage, list(l) AS rows FROM listed l
        UNION ALL BY NAME
        SELECT stage, min(c.time) AS time, list(place) AS places, list(score) AS scores,
            list(if(tries = 1, letter,
                array_to_string([one.letter for one in list_sort(letters)], ''))) AS tries
        FROM cells c JOIN listed USING (item_id) GROUP BY stage
        ORDER BY time NULLS FIRST, stage""",
        parameters,
        timeout=600,
    )
    rows = table["rows"][0].values
    if rows is None:
        return Outcomes([], [], [], {})
    rows = rows.sort(by="place")

    def column(name: str) -> list[Any]:
        return list(rows.field(name).to_pylist())

    found = Outcomes(column("item_id"), column("content"), column("session"), {})
    found.effort = {name: column(name) for name in EFFORT if figures}
    for row, stage in enumerate(table["stage"].to_pylist()[1:], 1):
        places = table["places"][row].as_py()
        found.stages[stage] = _spread(len(rows), places, table["tries"][row].as_py(), "")
        if figures:
            found.scores[stage] = _spread(len(rows), places, table["scores"][row].as_py(), None)
    return found


def _spread(size: int, places: Sequence[int], values: Sequence[Any], absent: Any) -> list[Any]:
    column = [absent] * size
    for place, value in zip(places, values, strict=True):
        column[place] = value
    return column


@lru_cache(4096)
def _overall(stages: tuple[str, ...]) -> str:
    return "".join(min(one, key=_LETTERS.index) for one in zip_longest(*stages, fillvalue="s"))
