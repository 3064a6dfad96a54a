"""Other evaluators' scores, which came with a trace. They have a pack and a run of their own."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from spanscore.evals import rows
from spanscore.evals.evaluation_events import EVENT, has_events, results_in
from spanscore.evals.item import Item
from spanscore.store.api import Changes, Superseded
from spanscore.store.rows import RunRow
from spanscore.trace.trace import Trace

RECEIVED = "received"  # the name of the pack, and the id of the run
EARLIER_ROWS = Superseded(RECEIVED)

_SOURCE = f"{EVENT} events"


class _NoPack(NamedTuple):
    name: str = RECEIVED
    version: str = ""


_PACK = _NoPack()


def add_scores(changes: Changes, traces: Iterable[Trace]) -> None:
    """Save these only together with the traces' extraction, and in place of `EARLIER_ROWS`."""
    any_found = False
    for trace in traces:
        if has_events(trace._records) and (results := results_in(trace)):
            any_found, item = True, Item.of(trace)
            changes.items.append(rows.item_row(RECEIVED, item))
            changes.scores += rows.score_rows(RECEIVED, _PACK, item, results)
    if any_found:
        text = f"# There is no pack: these scores arrived as {_SOURCE}.\n"
        changes.runs.append(RunRow(RECEIVED, *_PACK, True, RECEIVED, text, _SOURCE, time.time_ns()))
