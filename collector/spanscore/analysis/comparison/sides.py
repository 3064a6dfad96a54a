"""What is compared: runs, baseline files, or slices of traffic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from spanscore.analysis.comparison.slices import as_sql, is_slice, known_values
from spanscore.analysis.listing import stored_pack
from spanscore.errors import SpanscoreError
from spanscore.evals.gates.baseline import Baseline, load_baseline
from spanscore.evals.manifest import Change, changes
from spanscore.evals.outcomes import Outcomes, read_manifest, select_outcomes
from spanscore.evals.sources import Filter
from spanscore.evals.wording import counted, suggestion
from spanscore.store import results
from spanscore.store.api import Store


class Side(NamedTuple):
    name: str
    outcomes: Outcomes
    run_id: str | None = None


@dataclass(frozen=True)
class Sides:
    old: Side
    new: Side
    changes: list[Change]
    of_traffic: bool = False  # then each item's id is a trace's


def read_sides(
    store: Store, old: str, new: str, *, pack: str | None = None, within: Filter | None = None
) -> Sides:
    """`pack` and `within` are for slices."""
    slices = [is_slice(name) for name in (old, new)]
    if all(slices):
        return slice_sides(store, old, new, pack and stored_pack(store, pack), within or Filter())
    if any(slices):
        raise SpanscoreError("Compare two runs, or two slices such as version=1 and version=2.")
    if pack or any(within or ()):
        raise SpanscoreError("--pack, --where and --since are for slices of traffic, not for runs.")
    return run_sides(load_baseline(store, old), load_baseline(store, new))


def run_sides(before: Baseline, after: Baseline) -> Sides:
    sides = []
    for one in before, after:
        if not (one.outcomes and one.outcomes.ids):
            raise SpanscoreError(f"There are no scored items in {one.source} to compare.")
        sides.append(Side(one.source, one.outcomes, one.run_id))
    return Sides(sides[0], sides[1], changes(before.manifest, after.manifest))


def slice_sides(
    store: Store, old: str, new: str, pack: str | None, within: Filter, timeout: float = 600
) -> Sides:
    traces = {
        name: f"SELECT trace_id FROM traces WHERE ({as_sql(name)}\n) AND {within.condition()}"
        for name in (old, new)
    }
    scored = {name: _scored(store, name, query, timeout) for name, query in traces.items()}
    pack = _one_pack(pack, *({row[0] for row in scored[name]} for name in (old, new)))
    both = f"SELECT count(*) FROM (({traces[old]}) INTERSECT ({traces[new]}))"
    if shared := store.query(both)[0][0].as_py():
        raise SpanscoreError(f"{counted(shared, 'trace')} would be on both sides. Narrow a slice.")

    def side(name: str) -> Side:
        among = f"trace_id IN ({traces[name]})"
        items = (
            f"(SELECT *, trace_id AS item_id, NULL AS expected_output FROM traces WHERE {among})"
        )
        scores = (
            "(SELECT * REPLACE (trace_id AS item_id, 0 AS repeat) FROM latest_scores"
            f" WHERE pack = $pack AND {among})"
        )
        return Side(name, select_outcomes(store, items, scores, {"pack": pack}, figures=True))

    runs = ([(stage, run) for of, stage, run in scored[name] if of == pack] for name in (old, new))
    return Sides(side(old), side(new), _scoring_changes(store, *runs), of_traffic=True)


def _scored(store: Store, name: str, traces: str, timeout: float) -> list[list[Any]]:
    """Each pack, stage and run that the slice's newest scores are from."""
    query = (
        f"SELECT pack, stage, run_id FROM latest_scores WHERE trace_id IN ({traces})"
        " GROUP BY ALL ORDER BY min(scored_at)"
    )
    if found := results.rows(store.query(query, timeout=timeout)):
        return found
    raise SpanscoreError(f"No scored trace has {name}. {known_values(store, name)}")


def _one_pack(asked: str | None, old: set[str], new: set[str]) -> str:
    shared = sorted(old & new)
    if asked in shared or (asked is None and len(shared) == 1):
        return asked or shared[0]
    if asked is None and shared:
        raise SpanscoreError(f"Several packs scored these. Give --pack: {', '.join(shared)}.")
    problem = f"The pack {asked!r} did not score" if asked else "No one pack scored"
    raise SpanscoreError(f"{problem} both slices{suggestion(asked or '', shared)}.")


def _scoring_changes(
    store: Store, old: list[tuple[str, str]], new: list[tuple[str, str]]
) -> list[Change]:
    """A slice may hold scores of several runs. Each stage has to be the same in all of them.

    A side that lacks a stage is taken at its last run, which shows if the pack lacked it too.
    """
    manifests = {run_id: read_manifest(store, run_id) for run_id in {run for _, run in old + new}}
    found: dict[str, Change] = {}
    for stage in dict(old + new):
        first, *later = (
            run_id
            for side in (old, new)
            for run_id in [run for of, run in side if of == stage] or [side[-1][1]]
        )
        found |= {
            str(change): change
            for run_id in later
            for change in changes(manifests[first], manifests[run_id])
            if change.axis == "scoring" and f"{change.name} ".startswith(f"stage {stage} ")
        }
    return list(found.values())
