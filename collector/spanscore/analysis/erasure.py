"""Deleting traces, sessions and users on request: finding what is theirs, and accounting for it."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from spanscore.errors import DataError, StoreError
from spanscore.evals.wording import storable
from spanscore.store import results
from spanscore.store.api import MAIN_LANE, Changes, Store, as_list, read_in_pieces
from spanscore.store.deletion import IDS
from spanscore.store.erasing import CASES, COPIES, LOG_KEY, SESSIONS
from spanscore.store.privacy import stored_forms
from spanscore.trace.trace import Trace

_AT_A_TIME = 2_000
_TIMEOUT_SECONDS = 600
_MOST_HINTS = 200
_HEX_ID = re.compile("[0-9a-fA-F]{32}")
# How the key of a log record's attribute ends. No dialect reads a record that is in no trace.
_KEY_ENDS = {"session_id": "(?:session|conversation|thread)[._]?id", "user_id": "user[._]?id"}
_JSON_VALUE = r'"(?:[^"\\]|\\.)*"|-?\d+'

_Column = Literal["session_id", "user_id"]


class Erasure(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    trace_ids: list[str] = []
    session_ids: list[str] = []
    user_ids: list[str] = []


class Account(BaseModel):
    """How much went, or would go. Scores and judges' calls go with their traces."""

    traces: int
    spans: int
    logs: int
    labels: int
    cases: int
    unknown: list[str]  # ids that no stored trace or log record has
    uploads: list[str]  # uploaded files that still have a copy


class _Owned(NamedTuple):
    """A trace, or a log record that is in none."""

    trace_id: str | None
    log: str | None
    session_id: str | None
    user_id: str | None


def erase(store: Store, wanted: Erasure, *, dry_run: bool = False) -> Account:
    """If it is cut short, doing it again finds the rest."""
    store.catch_up()
    named = [id_.lower() if _HEX_ID.fullmatch(id_) else id_ for id_ in _checked(wanted.trace_ids)]
    asked = [*_checked(wanted.session_ids), *_checked(wanted.user_ids)]
    forms = {id_: stored_forms(store, id_) for id_ in asked}
    sessions, users = (
        [form for id_ in ids for form in forms[id_]]
        for ids in (wanted.session_ids, wanted.user_ids)
    )
    if not (named or sessions or users):
        raise DataError("Name a trace, a session or a user to delete.")
    of_users = _owned(store, "user_id", users)
    visited = {one.session_id for one in of_users if one.session_id} - set(sessions)
    in_sessions = _owned(store, "session_id", [*sessions, *visited])
    # Often only one turn names the user. But a session may also be shared with other users.
    others = [one for one in in_sessions if one.session_id in visited and one.user_id]
    others = [one for one in others if one.user_id not in users]
    whole = [*sessions, *visited - {one.session_id for one in others}]
    owned = [*set(in_sessions) - {*others, *of_users}, *of_users]  # what leads to the rest is last
    trace_ids = [*named, *(one.trace_id for one in owned if one.trace_id)]
    answers = f"SELECT DISTINCT trace_id FROM items WHERE trace_id IS NOT NULL AND {COPIES}"
    trace_ids = list(dict.fromkeys([*_column(store, answers, trace_ids, whole), *trace_ids]))
    logs = list({one.log for one in owned if one.log})

    arrived = f"SELECT trace_id FROM internal.arrivals WHERE trace_id IN {IDS}"
    stored = set(_column(store, arrived, trace_ids))
    found = stored.union(*((one.session_id or "", one.user_id or "") for one in owned))
    account = _account(store, trace_ids, whole, stored)
    account.logs += len(logs)
    account.unknown = [id_ for id_ in [*named, *asked] if found.isdisjoint(forms.get(id_, [id_]))]
    if not dry_run:
        _delete(store, trace_ids, whole, logs)
    return account


def _delete(store: Store, trace_ids: list[str], sessions: list[str], logs: list[str]) -> None:
    """In pieces, so that ingest is not held up."""
    for start in range(0, max(len(trace_ids), 1), _AT_A_TIME):
        store.save(
            Changes(
                deleted_traces=trace_ids[start : start + _AT_A_TIME],
                deleted_sessions=[] if start else sessions,
                deleted_logs=[] if start else logs,
            )
        )
    with suppress(StoreError):  # it empties the write-ahead log, as a later checkpoint would
        store.compact()


def _checked(ids: list[str]) -> list[str]:
    if any(not id_.strip() or storable(id_) != id_ for id_ in ids):
        raise DataError("An id to delete is empty, or holds a broken character.")
    return list(dict.fromkeys(ids))


def _owned(store: Store, column: _Column, ids: Collection[str]) -> list[_Owned]:
    if not ids:
        return []
    unsettled = _unsettled(store, column, ids)  # first, so that none slips by as it settles
    query = f"SELECT trace_id, NULL, session_id, user_id FROM traces WHERE {column} IN {IDS}"
    settled = [_Owned(*row) for row in _rows(store, query, ids)]
    return [*unsettled, *settled, *_in_logs(store, column, ids)]


def _unsettled(store: Store, column: _Column, ids: Collection[str]) -> list[_Owned]:
    # However an id is escaped, its longest run of letters and digits is there as it is.
    hints = {max(re.split("[^A-Za-z0-9]", id_), key=len) for id_ in ids}
    waiting = f"trace_id IN (SELECT key FROM internal.queue WHERE lane = '{MAIN_LANE}')"
    [[first]] = _rows(store, f"SELECT min(revision) FROM internal.arrivals WHERE {waiting}", ())
    if first is None:
        return []
    pattern = "|".join(hints) if len(hints) <= _MOST_HINTS else ""
    candidates = _column(
        store,
        f"SELECT DISTINCT trace_id FROM internal.spans WHERE revision >= {first} AND {waiting}"
        f" AND regexp_matches(concat(attributes, events, resource), '{pattern}')",
        (),
    )
    read = chain.from_iterable(read_in_pieces(store, candidates))
    traces = (Trace(one.records) for one in read if one.records.spans)
    owned = (_Owned(one.trace_id, None, one.session_id, one.user_id) for one in traces)
    return [one for one in owned if getattr(one, column) in ids]


def _in_logs(store: Store, column: _Column, ids: Collection[str]) -> list[_Owned]:
    """The records that are in no trace, or in one whose spans never came."""
    session, user = (
        f"""nullif(regexp_extract(concat(attributes, resource),
            '(?i){end}":\\s*({_JSON_VALUE})', 1), '')::JSON ->> '$' AS {name}"""
        for name, end in _KEY_ENDS.items()
    )
    query = f"""FROM (
        SELECT trace_id, if(trace_id IS NULL, {LOG_KEY}, NULL), {session}, {user}
        FROM internal.logs ANTI JOIN internal.traces USING (trace_id)) WHERE {column} IN {IDS}"""
    return [_Owned(*row) for row in _rows(store, query, ids)]


def _account(store: Store, trace_ids: list[str], sessions: list[str], stored: set[str]) -> Account:
    theirs = f"trace_id IN {IDS}"
    their_sessions = f"SELECT session_id FROM traces WHERE {theirs}"
    [[spans, logs, labels, cases]] = _rows(
        store,
        f"""SELECT (SELECT count(*) FROM spans WHERE {theirs}),
            (SELECT count(*) FROM logs WHERE {theirs}),
            (SELECT count(*) FROM labels WHERE {theirs} OR session_id IN {SESSIONS}
                OR subject LIKE 'session:%' AND session_id IN ({their_sessions})),
            (SELECT count(*) FROM internal.saved WHERE {CASES})""",
        trace_ids,
        sessions,
    )
    uploads = _column(
        store,
        f"""SELECT DISTINCT name FROM (
            SELECT value ->> 'name' AS name, unnest(json_keys(value, 'runs')) AS run_id
            FROM internal.saved WHERE kind = 'upload')
        WHERE run_id IN (SELECT run_id FROM items
            WHERE {theirs} OR {COPIES} OR session_id IN ({their_sessions}))""",
        trace_ids,
        sessions,
    )
    counts = {"spans": spans, "logs": logs, "labels": labels, "cases": cases}
    return Account(traces=len(stored), **counts, unknown=[], uploads=uploads)


def _rows(
    store: Store, query: str, ids: Collection[str], sessions: Collection[str] = ()
) -> list[list[Any]]:
    given = {"ids": as_list(ids), "sessions": as_list(sessions)}
    return results.rows(store.query(query, given, timeout=_TIMEOUT_SECONDS))


def _column(
    store: Store, query: str, ids: Collection[str], sessions: Collection[str] = ()
) -> list[str]:
    return [value for [value] in _rows(store, query, ids, sessions)]
