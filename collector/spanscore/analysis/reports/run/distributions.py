"""How the scores of each stage are spread, where they are more than a pass or a failure."""

from collections.abc import Iterator
from itertools import pairwise

from spanscore.analysis.reports.blocks import Block, Chart, Mark, Table
from spanscore.analysis.reports.figures import written
from spanscore.analysis.reports.run.totals import Summary
from spanscore.store.api import Store

_BINS = 10
_MOST_CHARTS = 12

# Scores from 0 to 1 are binned over all of that range. The nudge keeps 0.3 out of 0.2's bin.
_SPREADS = f"""
WITH known AS (SELECT stage, score FROM scores WHERE run_id = $run AND score IS NOT NULL),
ranges AS (
    SELECT stage, min(score) AS lowest, max(score) AS highest,
        if(lowest >= 0 AND highest <= 1, 0, lowest) AS start,
        if(lowest >= 0 AND highest <= 1, 1 / {_BINS}, highest / {_BINS} - lowest / {_BINS}) AS width
    FROM known GROUP BY stage HAVING bool_or(score NOT IN (0, 1)))
SELECT stage, lowest, highest, start, width, histogram(least({_BINS - 1},
    if(width = 0, 0, floor(score / width - start / width + 1e-9)))::INTEGER) AS bins
FROM known JOIN ranges USING (stage) GROUP BY ALL"""


def distributions(store: Store, run: Summary) -> Iterator[Block]:
    found = store.query(_SPREADS, {"run": run["run_id"]}, timeout=600).to_pylist()
    by_stage = {one["stage"]: one for one in found}
    spreads = [(by_stage[name], one) for name, one in run["stages"].items() if name in by_stage]
    for spread, _ in spreads[:_MOST_CHARTS]:
        title = f"{spread['stage']}: the number of scores in each range"
        yield Chart("bars", title, {"scores": _marks(spread)}, "number")
    rows = [
        [s["stage"], *map(written, (s["lowest"], t["p10"], t["mean"], t["p90"], s["highest"]))]
        for s, t in spreads
    ]
    if rows:
        header = ["stage", "lowest", "10th percentile", "mean", "90th percentile", "highest"]
        yield Table(header, rows, range(1, len(header)))


def _marks(spread: Summary) -> list[Mark]:
    counts = dict(spread["bins"])
    edges = [written(round(spread["start"] + n * spread["width"], 12)) for n in range(_BINS + 1)]
    if not spread["width"]:
        return [Mark(edges[0], counts[0])]
    to = " to " if spread["start"] < 0 else "–"
    return [Mark(to.join(pair), counts.get(n, 0)) for n, pair in enumerate(pairwise(edges))]
