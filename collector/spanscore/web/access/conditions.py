"""The SQL conditions in dashboards' links. An admin wrote them, so a member may follow them."""

import re
import threading

from spanscore.analysis.browsing import TraceFilter
from spanscore.evals.digests import digest
from spanscore.web.access.visitor import refuse_own_sql

_MOST_KEPT = 20_000

_linked: dict[str, None] = {}  # the one used last comes last
_lock = threading.Lock()


def vouch_for(condition: str) -> None:
    key = _key(TraceFilter(where=condition).where or "")
    with _lock:
        _linked.pop(key, None)
        _linked[key] = None
        if len(_linked) > _MOST_KEPT:
            del _linked[next(iter(_linked))]


def check(wanted: TraceFilter) -> None:
    if wanted.where and _key(wanted.where) not in _linked:
        refuse_own_sql("Use the other filters. If this is a dashboard's link, open it from there.")


def _key(condition: str) -> str:
    return digest(re.sub(r"\r\n?", "\n", condition))  # a form rewrites the ends of lines
