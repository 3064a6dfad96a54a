"""Stored spans and log records, back as the OTLP that brought them."""

from collections.abc import Iterator, Sequence

import orjson

from spanscore.analysis.lookup import resolve
from spanscore.errors import SpanscoreError
from spanscore.evals.sources import PIECE_RECORDS, Filter
from spanscore.otlp.encode import json_documents
from spanscore.store.api import Store, read_in_pieces
from spanscore.trace.records import Batch, LogRecord

_RECORDS_A_LINE = 512
_TIMEOUT = 600


class Export:
    """The traces that have these ids and pass the filter. With neither, all that is stored."""

    def __init__(self, store: Store, ids: Sequence[str], wanted: Filter) -> None:
        store.catch_up()
        self._store = store
        self._everything = not ids and not any(wanted)
        self.trace_ids = self._all_ids() if self._everything else self._chosen_ids(ids, wanted)

    def batches(self) -> Iterator[Batch]:
        """One for each trace, and then any log records that belong to none."""
        for piece in read_in_pieces(self._store, self.trace_ids):
            yield from (stored.records for stored in piece)
        if self._everything:
            yield from self._logs_of_no_trace()

    def _all_ids(self) -> list[str]:
        return self._column(
            "SELECT trace_id FROM (SELECT trace_id, start_time FROM spans UNION ALL"
            " SELECT trace_id, time FROM logs WHERE trace_id IS NOT NULL)"
            " GROUP BY trace_id ORDER BY min(start_time), trace_id"
        )

    def _chosen_ids(self, ids: Sequence[str], wanted: Filter) -> list[str]:
        named = dict.fromkeys(map(self._trace_id, ids))
        if not any(wanted):
            return list(named)
        return [id_ for id_ in wanted.stored(self._store) if not ids or id_ in named]

    def _trace_id(self, prefix: str) -> str:
        found = resolve(self._store, prefix)
        if self._store.query("FROM runs WHERE run_id = $id", {"id": found}):
            raise SpanscoreError(
                f"{found} is a run. For its traces, use: "
                f"--where \"trace_id in (select trace_id from items where run_id = '{found}')\""
            )
        return found

    def _logs_of_no_trace(self) -> Iterator[Batch]:
        # The `logs` view leaves out some of a record's fields.
        loose = "FROM internal.logs WHERE trace_id IS NULL"
        pages = self._store.query(
            "SELECT min(revision) AS first, max(revision) AS last FROM (SELECT revision,"
            f" sum(count(*)) OVER (ORDER BY revision) // {PIECE_RECORDS} AS page {loose}"
            " GROUP BY revision) GROUP BY page ORDER BY page",
            timeout=_TIMEOUT,
        )
        for page in pages.to_pylist():
            rows = self._store.query(
                f"SELECT {', '.join(LogRecord._fields)} {loose}"
                " AND revision BETWEEN $first AND $last ORDER BY revision, position",
                page,
                timeout=_TIMEOUT,
            )
            yield Batch(logs=[LogRecord(**row) for row in rows.to_pylist()])

    def _column(self, query: str) -> list[str]:
        return list(self._store.query(query, timeout=_TIMEOUT)[0].to_pylist())


def json_lines(batch: Batch) -> Iterator[bytes]:
    """Each line is one OTLP request, of log records or of spans."""
    for start in range(0, max(len(batch.spans), len(batch.logs)), _RECORDS_A_LINE):
        part = slice(start, start + _RECORDS_A_LINE)
        for document in json_documents(Batch(batch.spans[part], batch.logs[part])):
            yield orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)
