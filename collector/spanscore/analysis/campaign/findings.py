"""What a campaign found, as plain JSON. Cells are referred to by their number, from 1."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from spanscore.analysis.campaign.columns import Columns, read_columns
from spanscore.analysis.campaign.pairs import compared
from spanscore.evals.campaigns import Campaign, Cell
from spanscore.evals.manifest import Manifest, changes
from spanscore.evals.packs.matrix_axes import SCORING, SUITE
from spanscore.store import results
from spanscore.store.api import Store

Found = dict[str, Any]

_FIGURES = ("items", "passed", "failed", "skipped", "errors", "pass_rate", "ci95", "mean")
_PARTS = ("stages", "aggregates", "usage", "repeats", "gate")


def findings(store: Store, campaign: Campaign) -> Found:
    summaries, spent = _read_runs(store, campaign.campaign_id)
    cells = [
        _cell(number, cell, summaries.get(cell.run_id), spent.get(cell.run_id, 0.0))
        for number, cell in enumerate(campaign.cells, 1)
    ]
    suites: defaultdict[str | None, list[Found]] = defaultdict(list)
    for cell in (cell for cell in cells if cell["items"]):
        suites[cell["variant"].get(SUITE)].append(cell)
    found: Found = {
        "campaign_id": campaign.campaign_id,
        "pack": campaign.pack,
        "axes": axes_of(campaign),
        "gate": {"passed": _verdict(cells)},
        "cost_usd": math.fsum(spent.values()),
        "cells": cells,
        "grids": [],
        "comparisons": [],
        "warnings": [],
    }
    for suite, members in suites.items():
        ids, inputs, columns = read_columns(store, {c["cell"]: c["run_id"] for c in members})
        found["grids"].append(_grid(suite, ids, inputs, columns))
        manifests = {c["cell"]: summaries[c["run_id"]]["manifest"] for c in members}
        for scoring in dict.fromkeys(cell["variant"].get(SCORING) for cell in members):
            same = [c["cell"] for c in members if c["variant"].get(SCORING) == scoring]
            groups = _alike({number: Manifest.model_validate(manifests[number]) for number in same})
            found["warnings"] += _apart(groups)
            found["comparisons"] += [
                {SUITE: suite, SCORING: scoring, **compared({n: columns[n] for n in group})}
                for group in groups
                if len(group) > 1
            ]
    return found


def axes_of(campaign: Campaign) -> dict[str, list[str]]:
    variants = [cell.variant for cell in campaign.cells]
    return {axis: list(dict.fromkeys(one[axis] for one in variants)) for axis in variants[0]}


def _read_runs(store: Store, campaign_id: str) -> tuple[dict[Any, Found], dict[Any, float]]:
    """Each finished run's summary, and what each run has spent in all its sittings."""
    summaries = (
        "SELECT run_id, summary::TEXT FROM runs WHERE campaign_id = $id AND summary NOT NULL"
    )
    spent = (
        "SELECT run_id, coalesce(sum(cost_usd), 0) FROM eval_calls"
        " WHERE run_id IN (SELECT run_id FROM runs WHERE campaign_id = $id) GROUP BY run_id"
    )
    texts, sums = (
        results.rows(store.query(one, {"id": campaign_id})) for one in (summaries, spent)
    )
    return {run_id: json.loads(text) for run_id, text in texts}, dict(map(tuple, sums))


def _cell(number: int, cell: Cell, summary: Found | None, spent: float) -> Found:
    known = summary if summary and cell.state not in ("pending", "error") else {}
    return {
        "cell": number,
        "variant": cell.variant,
        "state": cell.state,
        "problem": cell.problem,
        "run_id": cell.run_id if known else None,
        **{key: known.get(key) for key in (*_FIGURES, *_PARTS)},
        "cost_usd": spent,
    }


def _verdict(cells: list[Found]) -> bool | None:
    verdicts = {cell["gate"]["passed"] if cell["gate"] else None for cell in cells}
    return False if False in verdicts else None if None in verdicts else True


def _alike(manifests: dict[int, Manifest]) -> list[dict[int, Manifest]]:
    """Labels are not proof: a data file may be edited, or a judge replaced, between two cells."""
    groups: list[dict[int, Manifest]] = []
    for number, manifest in manifests.items():
        fits = (g for g in groups if not any(_unlike(one, manifest) for one in g.values()))
        if (group := next(fits, None)) is None:
            groups.append(group := {})
        group[number] = manifest
    return groups


def _unlike(old: Manifest, new: Manifest) -> list[str]:
    if all(old.fingerprints[axis] == new.fingerprints[axis] for axis in ("data", "scoring")):
        return []
    return [str(change) for change in changes(old, new) if change.axis in ("data", "scoring")]


def _apart(groups: list[dict[int, Manifest]]) -> Iterator[str]:
    for group in groups[1:]:
        number, manifest = next(iter(group.items()))
        other, why = next(
            (n, why) for n, one in groups[0].items() if (why := _unlike(one, manifest))
        )
        yield f"Cells {other} and {number} are not compared, since they differ in {why[0]}."


def _grid(
    suite: str | None, ids: list[str], inputs: list[str | None], columns: dict[int, Columns]
) -> Found:
    rows = [
        {"cell": n, "tries": one.tries, "means": one.listed_means()} for n, one in columns.items()
    ]
    return {SUITE: suite, "items": ids, "inputs": inputs, "cells": rows}
