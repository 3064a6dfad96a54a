"""Three scripted raters, who know what fault was planted in a trace and now and then slip."""

import threading
from random import Random

from spanscore.analysis.review.desk import Desk, labels_from
from spanscore.analysis.review.queue import Plan
from spanscore.demo.script import Fault
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import Pack
from spanscore.store import results
from spanscore.store.api import Changes, Store

QUEUE = "Scripted labels"
RATERS = ("script-1", "script-2", "script-3")
ITEMS = 120
SLIPS = 0.02

_UNRESOLVED = (Fault.FAILING_TOOL, Fault.LOOP, Fault.EMPTY_ANSWER, Fault.CUT_OFF)
_FAULTS = "SELECT trace_id, attributes ->> 'demo.fault' FROM spans WHERE kind = 'AGENT'"


def label_history(store: Store, pack: Pack, traces: int, stop: threading.Event) -> None:
    """Once so many traces are judged, label a sample, and leave a queue for the visitor."""
    desk, run_id, task = Desk(store), live_run_id(pack), pack.tasks[0].name
    if store.query("FROM labels WHERE queue = $name LIMIT 1", {"name": QUEUE}):
        return
    judged = "SELECT count(DISTINCT trace_id) FROM scores WHERE run_id = $run"
    while store.query(judged, {"run": run_id})[0][0].as_py() < traces:
        if stop.wait(1):
            return
    desk.create(Plan(name="Your turn", run_id=run_id, sampling="uncertain"), [task], 20)
    queue = desk.create(Plan(name=QUEUE, run_id=run_id, overlap=len(RATERS)), [task], ITEMS, "demo")
    faults = dict(map(tuple, results.rows(store.query(_FAULTS))))
    random = Random(1)
    rows = []
    for item in queue.items:
        is_resolved = faults[item.about.trace_id] not in _UNRESOLVED
        for rater in RATERS:
            answer = is_resolved != (random.random() < SLIPS)
            rows += labels_from(queue, item, rater, {task: answer}, source="script")
    store.save(Changes(labels=rows))
