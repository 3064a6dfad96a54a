"""The few firing alerts that a dashboard has room for."""

from typing import NamedTuple

from spanscore.store.api import Store
from spanscore.store.rows import AlertRow

_MOST = 3
_NEWEST = f"""
    SELECT *, count(*) OVER () AS firing FROM internal.alerts WHERE resolved_ns IS NULL
    QUALIFY row_number() OVER (PARTITION BY pack, name ORDER BY fired_ns DESC, alert_id) = 1
    ORDER BY fired_ns DESC, alert_id LIMIT {_MOST}"""


class Headlines(NamedTuple):
    shown: list[AlertRow]  # the newest of each of a few rules
    more: int


def headlines(store: Store) -> Headlines:
    rows = store.query(_NEWEST).to_pylist()
    shown = [AlertRow(*(row[name] for name in AlertRow._fields)) for row in rows]
    return Headlines(shown, rows[0]["firing"] - len(shown) if rows else 0)
