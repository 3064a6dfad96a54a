"""The values that there are to filter by."""

import time

from spanscore.store.api import Store

_MOST = 200
_SOURCES = {
    "service": "SELECT service FROM traces",
    "environment": "SELECT environment FROM traces",
    "version": "SELECT version FROM traces",
    "tool": "SELECT name FROM tool_calls",
    "model": "SELECT model FROM llm_calls",
    "pack": "SELECT pack FROM scores WHERE trace_id IS NOT NULL OR session_id IS NOT NULL",
    "stage": "SELECT stage FROM scores WHERE trace_id IS NOT NULL OR session_id IS NOT NULL",
}
_QUERY = " UNION ALL ".join(
    f"(SELECT '{name}' AS filter, value FROM ({source}) found(value) WHERE length(value) <= 200"
    f" GROUP BY value ORDER BY count(*) DESC, value LIMIT {_MOST})"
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
            rows = self._store.query(_QUERY).to_pylist()
            rows.sort(key=lambda row: row["value"].casefold())
            self._found = {n: [r["value"] for r in rows if r["filter"] == n] for n in _SOURCES}
            self._stale_at = started + (time.monotonic() - started) * _KEPT_FOR if rows else 0
        return self._found
