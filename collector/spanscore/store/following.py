"""Where a reader has got to in a table that it follows, and what is deleted ahead of it."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from spanscore.store.api import literal
from spanscore.store.cursor import Cursor
from spanscore.store.rows import SavedRow
from spanscore.store.tables import insert

# Kinds of saved things, each under the key "TABLE READER".
BOOKMARKS = "bookmark"
MISSED = "missed"  # how many rows have ever been deleted before the reader came to them

LAST_KEY = "~"  # keys are made of digits and lower-case letters


class Place(NamedTuple):
    """Where a row stands, in the order of commits."""

    revision: int
    key: str = LAST_KEY


class Bookmark(NamedTuple):
    """Its JSON is part of the store's format."""

    place: Place
    missed: int = 0  # of the deleted rows, how many the reader knows of


class Order(NamedTuple):
    """The fields are SQL. `wanted` may speak of the revisions from {first} to {last}."""

    key: str  # tells apart the rows of one revision
    wanted: str


_NOT_FROM_A_RUN = """revision NOT IN (SELECT revision FROM internal.arrivals
    WHERE revision BETWEEN {first} AND {last} AND NOT live)"""

ORDERS = {
    "spans": Order("trace_id || span_id", _NOT_FROM_A_RUN),
    "logs": Order("printf('%010d', position)", _NOT_FROM_A_RUN),
    # A digest, since a bookmark must not keep the id of a session that has been deleted.
    "scores": Order(
        "md5(concat_ws(chr(0), run_id, item_id, stage, span_id))", "starts_with(run_id, 'live-')"
    ),
}
_END = Place(2**63 - 1)


def between(table: str, after: Place, end: Place = _END) -> str:
    """SQL for the wanted rows that come after one place, as far as another."""
    key, wanted = ORDERS[table]
    first, last = after.revision + (after.key == LAST_KEY), end.revision
    return f"""revision BETWEEN {first} AND {last} AND {wanted.format(first=first, last=last)}
        AND (revision > {after.revision} OR {key} > {literal(after.key)})
        AND (revision < {last} OR {key} <= {literal(end.key)})"""


def note_deletion(
    cursor: Cursor, table: str, where: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
) -> None:
    """Call this just before deleting rows of any table, while their arrivals are still there."""
    if table not in ORDERS:
        return
    readers = cursor.execute(
        "SELECT key, any_value(value) FILTER (kind = $bookmarks),"
        " coalesce(any_value(value) FILTER (kind = $missed), '0') FROM internal.saved"
        " WHERE kind IN ($bookmarks, $missed) AND starts_with(key, $table) GROUP BY key",
        {"bookmarks": BOOKMARKS, "missed": MISSED, "table": f"{table} "},
    ).fetchall()
    for key, bookmark, missed in readers:
        ahead = between(table, Place(*orjson.loads(bookmark)[0]))
        query = f"SELECT count(*) FROM internal.{table} WHERE {ahead} AND ({where})"
        if count := cursor.execute(query, parameters).fetchall()[0][0]:
            cursor.delete("saved", "kind = ? AND key = ?", [MISSED, key])
            row = SavedRow(MISSED, key, str(int(missed) + count), time.time_ns())
            insert(cursor, "saved", [row])
