"""Live scores as `gen_ai.evaluation.result` events.

A trace is scored again whenever anything is added to it, such as another collector's event. So the
store keeps a mark of each verdict that has gone, and a score goes again only if it has changed.
"""

import hashlib
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from spanscore.analysis.forwarding.feeds import MOST_VERSIONS, Entry, Feed, Page
from spanscore.analysis.forwarding.paging import Table
from spanscore.evals.evaluation_events import EVENT, attributes_of
from spanscore.otlp import building
from spanscore.otlp.signals import LOGS
from spanscore.store import results
from spanscore.store.api import among, as_list
from spanscore.store.direct import DirectStore
from spanscore.store.following import Place
from spanscore.store.rows import CountedRow, ScoreRow
from spanscore.trace.records import LogRecord

_INFO, _WARN = 9, 13  # OTLP's severities
_SESSION_SECONDS = 86_400  # after this long, a session's unchanged score may go again
_COLUMNS = ["NULL" if name == "details" else name for name in ScoreRow._fields]


class _Stored(NamedTuple):
    place: Place
    first_seen: int | None
    score: ScoreRow
    subject: int  # a digest of what was scored, and by which stage
    verdict: int  # of that and of the score


class _Marks(NamedTuple):
    times: int = 0
    latest_ns: int = 0


class Scores(Feed):
    noun, signal = "score", LOGS
    table = Table("scores", ["first_seen", *_COLUMNS], texts=("reason", "label"))

    def __init__(self, store: DirectStore, destination: str, collector_id: str) -> None:
        super().__init__(store)
        self._destination = destination
        resource = {"service.name": "spanscore", "service.instance.id": collector_id}
        self._source = building.source(resource).in_scope("spanscore")

    def read(self, after: Place) -> Page:
        found, end, more = self.table.read(self._store, after)
        if not found:
            return Page([], end, more, None)
        stored = [self._stored(place, seen, ScoreRow._make(row)) for place, (seen, *row) in found]
        marks = self._marks(stored)
        news = [
            one
            for one in stored
            if one.subject not in marks
            or marks.get(one.verdict, _Marks()).latest_ns < marks[one.subject].latest_ns
        ]
        restless = [one for one in news if marks.get(one.subject, _Marks()).times >= MOST_VERSIONS]
        looping, roots = self._evaluated_elsewhere(restless), self._roots(news)
        entries = [
            Entry(
                one.place,
                self._event(one.score, roots.get(one.score.trace_id)),
                loops=one.subject in looping,
                marks=[
                    CountedRow(mark, one.score.scored_ns) for mark in (one.subject, one.verdict)
                ],
            )
            for one in news
        ]
        return Page(entries, end, more, stored[0].score.scored_ns / 1e9)

    def _stored(self, place: Place, first_seen: int | None, score: ScoreRow) -> _Stored:
        subject = f"{self._destination} {place.key}"
        verdict = subject, score.outcome, score.score, score.label, score.blamed_span_id
        return _Stored(place, first_seen, score, _digest(subject), _digest(repr(verdict)))

    def _marks(self, stored: Sequence[_Stored]) -> dict[int, _Marks]:
        """No mark is older than its trace, which spares looking through all of them."""
        since = time.time() - _SESSION_SECONDS * any(one.first_seen is None for one in stored)
        if revisions := _revisions(stored):
            query = "SELECT min(arrived_at) FROM internal.arrivals WHERE revision = $first"
            since = min(since, self._store.query(query, revisions)[0][0].as_py() or 0)
        digests = [str(mark) for one in stored for mark in (one.subject, one.verdict)]
        table = self._store.query(
            "SELECT digest, count(*), max(time_ns) FROM internal.counted WHERE time_ns >= $since"
            f" AND digest IN (SELECT id::BIGINT FROM {among('digests')} ids(id)) GROUP BY digest",
            {"since": int(since * 1e9), "digests": as_list(digests)},
        )
        return {digest: _Marks(*rest) for digest, *rest in results.rows(table)}

    def _evaluated_elsewhere(self, stored: Sequence[_Stored]) -> Collection[int]:
        """Those whose traces are sent evaluation events, which may be the answers to ours."""
        query = (
            "SELECT trace_id FROM internal.logs"
            f" WHERE revision >= $first AND event_name = '{EVENT}'"
        )
        traces = {trace_id for [trace_id] in self._of_traces(query, stored)}
        return {one.subject for one in stored if one.score.trace_id in traces}

    def _roots(self, stored: Sequence[_Stored]) -> dict[str | None, str]:
        query = (
            "SELECT trace_id, root_span_id FROM internal.traces"
            " WHERE first_seen BETWEEN $first AND $last"
        )
        return {row[0]: row[1] for row in self._of_traces(query, stored)}

    def _of_traces(self, query: str, stored: Sequence[_Stored]) -> list[list[str]]:
        if not (revisions := _revisions(stored)):
            return []
        ids = as_list({one.score.trace_id for one in stored if one.score.trace_id})
        query += f" AND trace_id IN {among('ids')}"
        return results.rows(self._store.query(query, {"ids": ids, **revisions}))

    def _event(self, score: ScoreRow, root: str | None) -> LogRecord:
        return building.log_record(
            self._source,
            trace_id=score.trace_id or "",
            span_id=(score.trace_id and (score.span_id or root)) or "",
            time_ns=score.scored_ns,
            observed_ns=score.scored_ns,
            event_name=EVENT,
            severity_number=_WARN if score.outcome == "error" else _INFO,
            body=None,
            attributes=attributes_of(score),
        )


def _revisions(stored: Sequence[_Stored]) -> dict[str, int]:
    seen = [one.first_seen for one in stored if one.first_seen is not None]
    return {"first": min(seen), "last": max(seen)} if seen else {}


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
