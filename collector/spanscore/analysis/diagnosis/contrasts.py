"""What sets the failing items apart from the passing ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spanscore.analysis.diagnosis.association import Flags, Sample
from spanscore.evals.generation import STAGE as GENERATION
from spanscore.evals.totals import OVERALL_SQL
from spanscore.stats.significance import holm
from spanscore.store.api import Store, among, as_list

ALPHA = 0.05

_MOST_VALUES = 20  # a column with more tells items apart, not kinds of item
_MOST_FEATURES = 500  # the commonest
_FEWEST_ITEMS = 3
_LONGEST_VALUE = 80
_OF_RUNS = f"run_id IN {among('runs')}"
_ITEM = "run_id, item_id, repeat"
_OF_TOOLS = ("tool", "tool_error")

# One query, so that a live run is seen at one moment. A cluster is a session, else a trace whose
# spans are the items, else an item with its repeats in every run.
_FEATURES = f"""
    WITH judged AS (
        SELECT {_ITEM}, {OVERALL_SQL} AS verdict FROM scores WHERE {_OF_RUNS}
            AND ($stage IS NULL OR stage = $stage
                AND coalesce(trace_id, item_id) IN {among("only")})
        GROUP BY ALL
        HAVING verdict IN ('passed', 'failed')),
    clustered AS (
        SELECT {_ITEM}, verdict, trace_id, session_id, metadata,
            coalesce(session_id, if(starts_with(item_id, trace_id), trace_id, item_id)) AS cluster,
            dense_rank() OVER (ORDER BY run_id) AS run
        FROM judged JOIN (FROM items WHERE {_OF_RUNS}) USING ({_ITEM})),
    tries AS MATERIALIZED (
        SELECT * REPLACE (dense_rank() OVER (ORDER BY cluster) AS cluster), row_number() OVER (
            ORDER BY cluster, md5_number(concat_ws(' ', run, item_id, repeat))) - 1 AS row
        FROM clustered),
    traced AS MATERIALIZED (
        SELECT row, t.trace_id, service, version, environment
            FROM tries JOIN traces t USING (trace_id)
        UNION ALL
        SELECT row, t.trace_id, service, version, environment FROM tries JOIN traces t
            ON tries.trace_id IS NULL AND item_id = tries.session_id AND item_id = t.session_id),
    features AS (
        SELECT row, 'tool' AS kind, '' AS key, name AS value
            FROM traced JOIN tool_calls USING (trace_id)
        UNION SELECT row, 'tool_error', '', name
            FROM traced JOIN tool_calls USING (trace_id) WHERE error
        UNION SELECT row, 'model', '', model FROM traced JOIN llm_calls USING (trace_id)
        UNION SELECT row, 'model', '', coalesce(reported_model, model)
            FROM tries JOIN eval_calls USING ({_ITEM}) WHERE stage = '{GENERATION}'
        UNION SELECT row, 'service', '', service FROM traced
        UNION SELECT row, 'version', '', version FROM traced
        UNION SELECT row, 'environment', '', environment FROM traced
        UNION SELECT row, 'variant', unnest(
                map_entries(variant::MAP(TEXT, TEXT)), recursive := true)
            FROM tries JOIN runs USING (run_id)
        UNION FROM (
            SELECT row, 'metadata', unnest(
                map_entries(try_cast(metadata AS MAP(TEXT, TEXT))), recursive := true) FROM tries)
            WHERE length(value) <= {_LONGEST_VALUE} AND value[1] NOT IN ('[', '{{')),
    kept AS (
        SELECT kind, key FROM features GROUP BY ALL
        HAVING kind <> 'metadata' OR count(DISTINCT value) <= {_MOST_VALUES})
    SELECT list(cluster ORDER BY row) AS clusters, list(verdict = 'failed' ORDER BY row) AS failed,
        (SELECT list(DISTINCT row) FROM traced) AS rows FROM tries
    UNION ALL BY NAME
    SELECT kind, key, value, list(row) AS rows FROM features JOIN kept USING (kind, key)
    WHERE value IS NOT NULL GROUP BY ALL
    ORDER BY kind IS NOT NULL, len(rows) DESC, kind, key, value"""


class Side(NamedTuple):
    failed: int
    items: int  # that passed or failed, each repeat counted

    @property
    def rate(self) -> float:
        return self.failed / self.items


class Contrast(NamedTuple):
    kind: str  # tool, no_tool, tool_error, model, service, version, environment, variant, metadata
    key: str | None  # the variant's axis, or the metadata's key
    value: str
    with_it: Side
    without: Side
    p: float  # corrected for the number of features


class Contrasts(NamedTuple):
    found: list[Contrast]  # the surest first
    tested: int


def contrasts_of(
    store: Store, run_ids: Sequence[str], *, stage: str | None = None, only: Sequence[str] = ()
) -> Contrasts:
    """With a `stage`, by its outcomes, and on `only` these traces or sessions."""
    asked = {"runs": as_list(run_ids), "stage": stage, "only": as_list(only)}
    table = store.query(_FEATURES, asked, timeout=600)
    if table["failed"][0].values is None:
        return Contrasts([], 0)
    tried = list(_tried(table))
    corrected = zip(tried, holm([one.p for one in tried]), strict=True)
    found = [one._replace(p=p) for one, p in corrected if p < ALPHA]
    worse = [one for one in found if one.with_it.rate > one.without.rate]
    worse.sort(key=lambda one: (one.p, one.without.rate - one.with_it.rate))
    return Contrasts(worse, len(tried))


def _tried(table: Any) -> Iterator[Contrast]:
    """Each feature among the items for which its kind is known: a dataset's row has no tools."""
    clusters, failed = (
        table[name][0].values.to_numpy(zero_copy_only=False) for name in ("clusters", "failed")
    )

    def flags(places: Sequence[int]) -> Flags:
        marked = np.zeros(len(failed), bool)
        for place in places:
            if (rows := table["rows"][place].values) is not None:
                marked[rows.to_numpy()] = True
        return marked

    names = zip(table["kind"].to_pylist(), table["key"].to_pylist(), strict=True)
    columns: dict[tuple[str, str], list[int]] = {}
    for place, name in list(enumerate(names))[1:]:
        columns.setdefault(name, []).append(place)
    for (kind, key), places in columns.items():
        known = flags([0] if kind in _OF_TOOLS else places)
        outcomes = failed[known]
        if outcomes.all() or not outcomes.any():
            continue
        sample = Sample(clusters[known], outcomes)
        for place in (place for place in places if place <= _MOST_FEATURES):
            has, value = flags([place])[known], table["value"][place].as_py()
            with_it, without = (Side(int(outcomes[f].sum()), int(f.sum())) for f in (has, ~has))
            if min(with_it.items, without.items) >= _FEWEST_ITEMS:
                more, fewer = sample.p_values(has)
                yield Contrast(kind, key or None, value, with_it, without, more)
                if kind == "tool":
                    yield Contrast("no_tool", None, value, without, with_it, fewer)
