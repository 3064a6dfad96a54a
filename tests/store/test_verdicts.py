"""Whatever is written, in whatever order, a trace's sums are those of its newest scores."""

import json
import random
from collections import Counter

from spanscore.evals import rows
from spanscore.store.api import Changes, Superseded
from spanscore.store.rows import ScoreRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from tests.support import span

OUTCOMES = ("passed", "failed", "skipped", "error")
RUNS = ("a", "b", "c")


def scoring(store, rng, step):
    """Some traces are scored by a run, and one may have changed in the meantime."""
    ids = [f"{number:032x}" for number in rng.sample(range(1, step + 4), 3)]
    stored = [one for one in store.read_some(ids) if one.revision]
    run, changes = rng.choice(RUNS), Changes()
    for one in stored:
        changes.revisions[one.trace_id] = one.revision
        if step % 3 or not store.query("FROM traces WHERE trace_id = $id", {"id": one.trace_id}):
            changes.traces.append(rows.trace_row(Trace(one.records)))
        for at in range(rng.randrange(4)):
            stage, id_ = rng.choice(['say "so"', "other"]), one.trace_id
            changes.scores.append(
                ScoreRow(run, "pack", "1", stage, id_, at, id_, None, None, rng.choice(OUTCOMES),
                         *[None] * 6, step)
            )  # fmt: skip
    changes.superseded = rng.choice([[], [Superseded(run)], [Superseded(run, False, ["other"])]])
    if stored and rng.random() < 0.3:
        store.ingest(Batch([span(step + 2, 1, trace=int(stored[0].trace_id, 16))]))
    return changes


def test_the_sums_follow_the_newest_scores(store):
    rng, verdicts = random.Random(0), set()
    for step in range(1, 19):
        store.ingest(Batch([span(1, None, trace=step)]))
        store.save(scoring(store, rng, step))
        if step % 4 == 0:
            store.save(
                Changes(**{("cleared_runs", "deleted_runs")[step % 8 // 4]: [RUNS[step % 3]]})
            )
        scores = store.query("SELECT trace_id, stage, outcome FROM latest_scores").to_pylist()
        summed = Counter()
        for trace in store.query("FROM internal.traces").to_pylist():
            for _, stage, *counts in json.loads(trace["tallies"] or "[]"):
                for outcome, count in zip(OUTCOMES, counts, strict=True):
                    summed[trace["trace_id"], stage, outcome] = count
            own = {one["outcome"] for one in scores if one["trace_id"] == trace["trace_id"]}
            worst = [one for one in ("failed", "error", "passed", "skipped") if one in own]
            assert [trace["verdict"]] == (worst[:1] or [None])
            verdicts.add(trace["verdict"])
        assert +summed == Counter(tuple(one.values()) for one in scores)
    assert len(verdicts) > 3
