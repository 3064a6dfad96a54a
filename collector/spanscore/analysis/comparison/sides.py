"""What is compared: runs, baseline files, or slices of traffic."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from spanscore.errors import SpanscoreError
from spanscore.evals.gates.baseline import load_baseline
from spanscore.evals.manifest import Change, changes
from spanscore.evals.outcomes import Outcomes, read_manifest, select_outcomes
from spanscore.evals.sources import Filter
from spanscore.evals.wording import counted, suggestion
from spanscore.store import results
from spanscore.store.api import Store

_CONDITION = re.compile(r"[=<>]|\s(?:like|in|is|between)\s", re.IGNORECASE)
_SETTING = re.compile(r"([\w.-]+)=([^\s'=]+)")
_COLUMNS = {
    **{name: name for name in ("service", "version", "environment", "name", "user_id")},
    "service.name": "service",
    "service.version": "version",
    "deployment.environment": "environment",
    "deployment.environment.name": "environment",
}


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
    slices = [bool(_CONDITION.search(name)) for name in (old, new)]
    if all(slices):
        return _slices(store, old, new, pack, within or Filter())
    if any(slices):
        raise SpanscoreError("Compare two runs, or two slices such as version=1 and version=2.")
    if pack or any(within or ()):
        raise SpanscoreError("--pack, --where and --since are for slices of traffic, not for runs.")
    before, after = load_baseline(store, old), load_baseline(store, new)
    sides = []
    for one in before, after:
        if not (one.outcomes and one.outcomes.ids):
            raise SpanscoreError(f"There are no scored items in {one.source} to compare.")
        sides.append(Side(one.source, one.outcomes, one.run_id))
    return Sides(sides[0], sides[1], changes(before.manifest, after.manifest))


def _slices(store: Store, old: str, new: str, pack: str | None, within: Filter) -> Sides:
    traces = {
        name: f"SELECT trace_id FROM traces WHERE ({_as_sql(name)}\n) AND {within.condition()}"
        for name in (old, new)
    }
    scored = {name: _scored(store, name, query) for name, query in traces.items()}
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

    runs = [(stage, run) for name in (old, new) for of, stage, run in scored[name] if of == pack]
    return Sides(side(old), side(new), _scoring_changes(store, runs), of_traffic=True)


def _as_sql(written: str) -> str:
    if not (setting := _SETTING.fullmatch(written.strip())):
        return written
    key, value = setting.groups()  # neither can hold a quote
    if column := _COLUMNS.get(key.lower()):
        return f"{column} = '{value}'"
    if key.lower() == "model":
        return f"trace_id IN (SELECT trace_id FROM llm_calls WHERE model = '{value}')"
    path = f"""'$."{key}"'"""
    found = f"'{value}' IN (resource ->> {path}, attributes ->> {path})"
    return f"trace_id IN (SELECT trace_id FROM spans WHERE {found})"


def _scored(store: Store, name: str, traces: str) -> list[list[Any]]:
    """Each pack, stage and run that the slice's newest scores are from."""
    query = (
        f"SELECT pack, stage, run_id FROM latest_scores WHERE trace_id IN ({traces})"
        " GROUP BY ALL ORDER BY min(scored_at)"
    )
    if found := results.rows(store.query(query, timeout=600)):
        return found
    raise SpanscoreError(
        f"No scored trace has {name}. See what there is with: spanscore sql "
        '"select service, version, count(*) from scored_traces group by all"'
    )


def _one_pack(asked: str | None, old: set[str], new: set[str]) -> str:
    shared = sorted(old & new)
    if asked in shared or (asked is None and len(shared) == 1):
        return asked or shared[0]
    if asked is None and shared:
        raise SpanscoreError(f"Several packs scored these. Give --pack: {', '.join(shared)}.")
    problem = f"The pack {asked!r} did not score" if asked else "No one pack scored"
    raise SpanscoreError(f"{problem} both slices{suggestion(asked or '', shared)}.")


def _scoring_changes(store: Store, runs: list[tuple[str, str]]) -> list[Change]:
    """A slice may hold scores of several runs. Each stage has to be the same in all of them."""
    manifests = {run_id: read_manifest(store, run_id) for run_id in {run for _, run in runs}}
    first: dict[str, str] = {}
    found = {
        str(change): change
        for stage, run_id in runs
        for change in changes(manifests[first.setdefault(stage, run_id)], manifests[run_id])
        if change.axis == "scoring" and f"{change.name} ".startswith(f"stage {stage} ")
    }
    return list(found.values())
