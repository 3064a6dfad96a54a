"""Addresses that hold a query. One that is too long for that is kept here, and named instead."""

import threading
from urllib.parse import quote_plus

from spanscore.errors import NotFound
from spanscore.evals.digests import digest
from spanscore.web.links import url

_LONGEST = 6000  # proxies refuse an address of 8 kB
_MOST_KEPT = 100

_kept: dict[str, str] = {}  # the one used last comes last
_lock = threading.Lock()


def console_url(sql: str, *parts: str, **query: object) -> str:
    if len(quote_plus(sql)) <= _LONGEST:
        return url("/sql", *parts, sql=sql, **query)
    key = digest(sql)
    with _lock:
        _kept.pop(key, None)
        _kept[key] = sql
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return url("/sql", *parts, kept=key, **query)


def query_in_address(sql: str = "", kept: str = "") -> str:
    if kept and not (sql := _kept.get(kept, "")):
        raise NotFound(
            "This query was too long for an address, and the server has it no more. "
            "Paste it into the console again."
        )
    return sql
