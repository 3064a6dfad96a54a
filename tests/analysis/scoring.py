"""Live scoring's own steps, with no server around them."""

from spanscore.evals.live import work
from spanscore.evals.live.lanes import live_run, single_lane
from spanscore.evals.sessions import Gathered
from spanscore.store.api import MAIN_LANE, read_in_pieces
from spanscore.trace.records import Batch


def score_live(store, pack, spans):
    store.ingest(Batch(list(spans), []), rescore=True)
    lane, trace_ids = single_lane([pack]), list(dict.fromkeys(span.trace_id for span in spans))
    for piece in read_in_pieces(store, trace_ids):
        changes = work.score(lane, [Gathered(one.trace_id, one.records) for one in piece])
        work.supersede(changes, lane, {one.trace_id: one.revision for one in piece})
        changes.runs, changes.finished_lane = [live_run(pack)], MAIN_LANE
        store.save(changes)
