"""A run's results as a table in a file: a row for each item, and four columns for each stage."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from spanscore.analysis.reports.files import refuse_to_destroy
from spanscore.evals.result import OUTCOMES
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.store.location import Location

_TEXTS = ("id", "input", "output", "expected_output")
_PARTS = ("outcome", "score", "label", "reason")

Row = list[Any]  # a score's outcome, score, label and reason


def check_exports(paths: Sequence[Path], data: Sequence[Location] = ()) -> None:
    """Raise now what writing would raise after a long run."""
    from spanscore.evals.datasets import check_writable

    for path in paths:
        check_writable(path)
        refuse_to_destroy(path, data)


def export_run(store: Store, run_id: str, path: Path) -> None:
    from spanscore.evals.datasets import write_table

    def select(columns: str, table: str, order: str = "") -> list[list[Any]]:
        query = f"SELECT {columns} FROM {table} WHERE run_id = $id {order}"
        return results.rows(store.query(query, {"id": run_id}, timeout=600))

    items = select("item_id, input, output, expected_output, repeat, metadata", "items")
    metadata = [json.loads(row.pop() or "{}") for row in items]
    repeats = [row.pop() for row in items]
    keys = list(dict.fromkeys(key for one in metadata for key in one))
    scores: defaultdict[str, defaultdict[tuple[str, int], list[Row]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for stage, item_id, repeat, *row in select(
        f"stage, item_id, repeat, {', '.join(_PARTS)}", "scores", "ORDER BY scored_at"
    ):
        scores[stage][item_id, repeat].append(row)

    repeated = any(repeats)

    def rows() -> Iterator[list[Any]]:
        for texts, own, repeat in zip(items, metadata, repeats, strict=True):
            stages = [_as_one(by_item[texts[0], repeat]) for by_item in scores.values()]
            parts = (part for stage in stages for part in stage)
            yield [*texts, *[repeat] * repeated, *map(own.get, keys), _as_one(stages)[0], *parts]

    named = (f"{stage}_{part}" for stage in scores for part in _PARTS)
    header = [*_TEXTS, *["repeat"] * repeated, *(f"metadata_{key}" for key in keys)]
    write_table(path, [*header, "outcome", *named], rows())


def _as_one(rows: list[Row]) -> Row:
    """The row that decides the outcome, with the mean score. A stage may score several spans."""
    rows = [row for row in rows if row[0]]
    if len(rows) <= 1:
        return rows[0] if rows else [None] * len(_PARTS)
    outcome, _, label, reason = min(rows, key=lambda row: OUTCOMES.index(row[0]))
    scores = [row[1] for row in rows if row[1] is not None]
    return [outcome, fmean(scores) if scores else None, label, reason]
