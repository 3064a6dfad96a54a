"""Reading stored traces again, with this version's dialects and rules."""

from collections.abc import Callable, Sequence

import orjson

from spanscore.evals import received, rows
from spanscore.evals.evaluation_events import has_events
from spanscore.evals.wording import counted
from spanscore.store.api import NewKind, Store, read_in_pieces
from spanscore.trace.dialects import kind_of
from spanscore.trace.records import Batch
from spanscore.trace.trace import EXTRACTOR_VERSION, Trace

_OUTDATED = f"extractor_version < {EXTRACTOR_VERSION}"


def advice(store: Store) -> str | None:
    outdated = store.query(f"SELECT count(*) FROM traces WHERE {_OUTDATED}")[0][0].as_py()
    mend = "To bring them up to date: spanscore reextract"
    return (
        f"An older version read {counted(outdated, 'stored trace')}. {mend}" if outdated else None
    )


def to_reextract(store: Store, *, every: bool) -> list[str]:
    query = f"SELECT trace_id FROM traces WHERE {'true' if every else _OUTDATED}"
    return list(store.query(query, timeout=600)[0].to_pylist())


def reextract(store: Store, trace_ids: Sequence[str], advance: Callable[[int], None]) -> None:
    """Packs' scores are left alone. So is a trace that changes meanwhile: it is queued anyway."""
    for piece in read_in_pieces(store, trace_ids):
        traces, kinds = [], []
        for stored in piece:
            spans = []
            for span in stored.records.spans:
                kind = kind_of(span.name, orjson.loads(span.attributes))
                spans.append(span._replace(kind=kind))
                if kind != span.kind:
                    kinds.append(NewKind(span.trace_id, span.span_id, kind))
            traces.append(Trace(Batch(spans, stored.records.logs)))
        changes = rows.extraction(traces)
        changes.revisions = {stored.trace_id: stored.revision for stored in piece}
        changes.kinds, changes.superseded = kinds, [received.EARLIER_ROWS]
        received.add_scores(changes, traces)
        store.save(changes)
        advance(len(piece))


def receive_scores(store: Store, adopted: Batch) -> None:
    """Take in the evaluation events of traces that a run has just offered to the store.

    They are read back, since the store keeps its own version of a trace that it had already.
    """
    if has_events(adopted):
        traces = adopted.by_trace()
        reextract(store, [id_ for id_ in traces if has_events(traces[id_])], lambda done: None)
