"""Reading a trace again and again, as someone who goes from span to span does."""

from spanscore.analysis.lookup import TraceReport, report_of
from spanscore.store.api import Store
from spanscore.trace.trace import Trace


class TraceReader:
    """Keeps the last trace for as long as it is unchanged, since a large one is slow to parse."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: tuple[int, Trace] | None = None

    def trace(self, trace_id: str) -> Trace | None:
        trace_id, last = trace_id.lower(), self._last
        if last and last[1].trace_id == trace_id and last[0] == self._revision(trace_id):
            return last[1]
        [stored] = self._store.read_some([trace_id])
        if not stored.records.spans:
            return None
        trace = Trace(stored.records)
        self._last = stored.revision, trace
        return trace

    def report(self, trace_id: str) -> TraceReport | None:
        trace = self.trace(trace_id)
        return report_of(self._store, trace) if trace else None

    def _revision(self, trace_id: str) -> int | None:
        query = "SELECT max(revision) FROM internal.arrivals WHERE trace_id = $id"
        revision: int | None = self._store.query(query, {"id": trace_id})[0][0].as_py()
        return revision
