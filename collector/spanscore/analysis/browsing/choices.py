"""The values that there are to filter by."""

import time

from spanscore.analysis.browsing.recency import widening
from spanscore.store.api import Store

_MOST = 200
_ENOUGH_TRACES = 10_000  # of a lake's latest, to stand for the rest
_COUNTED = """WITH kinds AS MATERIALIZED (
    SELECT service, environment, version, tallies, count(*) AS n FROM internal.traces
    WHERE first_seen >= $first GROUP BY ALL
), stages AS MATERIALIZED (
    SELECT tally[1] AS pack, tally[2] AS stage, n
    FROM (SELECT unnest(from_json(tallies, '[["TEXT"]]')) AS tally, n FROM kinds)
    UNION ALL SELECT pack, stage, count(*) FROM internal.scores
    WHERE revision >= $first AND trace_id IS NULL AND session_id IS NOT NULL GROUP BY ALL
), tools AS MATERIALIZED (
    SELECT name AS tool, count(*) AS n FROM internal.tool_calls
    WHERE first_seen >= $first GROUP BY ALL
), models AS MATERIALIZED (
    SELECT model, count(*) AS n FROM internal.llm_calls WHERE first_seen >= $first GROUP BY ALL
)"""
_SOURCES = {
    "service": "kinds",
    "environment": "kinds",
    "version": "kinds",
    "tool": "tools",
    "model": "models",
    "pack": "stages",
    "stage": "stages",
}
_QUERY = _COUNTED + " UNION ALL ".join(
    f"(SELECT '{name}' AS filter, {name} AS value FROM {source} WHERE length({name}) <= 200"
    f" GROUP BY value ORDER BY sum(n) DESC, value LIMIT {_MOST})"
    for name, source in _SOURCES.items()
)
_KEPT_FOR = 100  # times as long as they took to find, so that a large store is seldom read


class Choices:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._found: dict[str, list[str]] = {}
        self._stale_at = 0.0

    def current(self) -> dict[str, list[str]]:
        """The commonest values of each filter, in alphabetical order."""
        if (started := time.monotonic()) >= self._stale_at:
            rows = self._store.query(_QUERY, {"first": self._first_revision()}).to_pylist()
            rows.sort(key=lambda row: row["value"].casefold())
            self._found = {n: [r["value"] for r in rows if r["filter"] == n] for n in _SOURCES}
            self._stale_at = started + (time.monotonic() - started) * _KEPT_FOR if rows else 0
        return self._found

    def _first_revision(self) -> int:
        query = "SELECT min(first_seen) FROM internal.traces WHERE {} HAVING count(*) >= {}"
        for within in widening(self._store)[:-1]:
            if found := self._store.query(query.format(within, _ENOUGH_TRACES)):
                return int(found[0][0].as_py())
        return 0
