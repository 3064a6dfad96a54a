"""The privacy rules that hold for a store: its own, and those of this process's environment."""

import base64
import os
import secrets
import time
import zlib
from dataclasses import replace
from functools import cached_property
from typing import Any

import orjson

from spanscore.errors import SpanscoreError
from spanscore.store.api import Changes, Store
from spanscore.store.rows import SavedRow
from spanscore.store.screening import screened
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch

_KIND, _KEY = "privacy", "rules"
_YES, _NO = ("1", "true", "t", "yes", "y", "on"), ("", "0", "false", "f", "no", "n", "off")


def in_force(store: Store | None, asked: Privacy | None = None) -> Privacy:
    """With `asked`, as a server starts, the store keeps those rules from then on."""
    if store is None:
        return _in_environment()
    kept = own = _read(store)
    if asked is not None:
        kept = (Privacy(salt=own.salt) if asked.replaces else own) + asked
    passing = _in_environment()
    if (kept or passing) and not kept.salt:
        kept = replace(kept, salt=secrets.token_hex(16))
    if kept != own:
        store.save(Changes(saved=[_row(kept)]))
    return kept + passing


def stored_forms(store: Store, id_: str) -> list[str]:
    """What a session's or a user's id may be kept as: itself, or its pseudonym."""
    own = _read(store)
    return [id_, own.pseudonym(id_)] if own.salt else [id_]


class Screened:
    """A `Store` for a command, which writes nothing that the rules forbid."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, method: str) -> Any:
        return getattr(self._store, method)

    def ingest(self, batch: Batch, *, rescore: bool = False) -> None:
        self._store.ingest(self._privacy.applied_to(batch), rescore=rescore)

    def save(self, changes: Changes) -> list[str]:
        return self._store.save(screened(self._privacy, changes))

    @cached_property
    def _privacy(self) -> Privacy:
        return in_force(self._store)


def _in_environment() -> Privacy:
    def listed(name: str, separator: str) -> list[str]:
        members = os.environ.get(name, "").replace("\n", separator).split(separator)
        return [member.strip("\r") for member in members if member.strip()]

    if (word := os.environ.get("SPANSCORE_NO_CONTENT", "").strip().lower()) not in (*_YES, *_NO):
        raise SpanscoreError(f"SPANSCORE_NO_CONTENT is true or false, not {word!r}.")
    keys = [key.strip() for key in listed("SPANSCORE_REDACT_KEY", ",")]
    return Privacy(keys, listed("SPANSCORE_REDACT_PATTERN", "\n"), keeps_content=word in _NO)


def _read(store: Store) -> Privacy:
    query = f"SELECT value ->> '$' FROM internal.saved WHERE kind = '{_KIND}' AND key = '{_KEY}'"
    for packed in store.query(query)[0].to_pylist():
        return Privacy(**orjson.loads(zlib.decompress(base64.b64decode(packed))))
    return Privacy()


def _row(rules: Privacy) -> SavedRow:
    """Packed, so that a pattern which spells out a secret is not shown by a query or a search."""
    fields = {name: getattr(rules, name) for name in ("keys", "patterns", "keeps_content", "salt")}
    packed = base64.b64encode(zlib.compress(orjson.dumps(fields))).decode()
    return SavedRow(_KIND, _KEY, f'"{packed}"', time.time_ns())
