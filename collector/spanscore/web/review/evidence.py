"""What a reviewer is shown of an item: all that a judge could see, and no score."""

from dataclasses import replace
from typing import NamedTuple

from spanscore.analysis.review.queue import Drawn
from spanscore.analysis.review.reading import texts_of
from spanscore.evals.sessions import read_stored
from spanscore.evals.sources import traces_in
from spanscore.store.api import Store
from spanscore.trace.session import Session
from spanscore.trace.trace import Trace
from spanscore.web.traces.sections import Entry, Section
from spanscore.web.traces.transcript import transcript_of


class Evidence(NamedTuple):
    own: list[Entry]  # a row's texts, or a span's
    transcripts: list[Section]


def evidence_of(store: Store, item: Drawn) -> Evidence | None:
    """None if the item has been deleted."""
    if not (texts := texts_of(store, item)):
        return None
    traces = _traces(store, item)
    own = []
    if not traces or item.about.subject.startswith(f"{item.about.trace_id}:"):
        own.append(Entry("Input", texts.input, "said", "user", absent="There is none."))
        own.append(Entry("Output", texts.output, "said", "assistant", absent="There is none."))
    if texts.expected_output is not None:
        own.append(Entry("Expected output", texts.expected_output, "said", "system"))
    own += [Entry(key, value) for key, value in texts.metadata.items() if value is not None]
    # A link to a span would lead to the scores.
    transcripts = [
        replace(whole, entries=[replace(entry, link="") for entry in whole.entries])
        for whole in map(transcript_of, traces)
    ]
    return Evidence(own, transcripts)


def _traces(store: Store, item: Drawn) -> list[Trace]:
    if item.about.trace_id:
        [stored] = store.read_some([item.about.trace_id])
        return [Trace(stored.records)] if stored.records.spans else []
    if not item.about.subject.startswith("session:"):
        return []
    [(key, records)] = read_stored(store, [item.about.item_id])
    return list(Session(key, map(Trace, traces_in([records]))).turns)
