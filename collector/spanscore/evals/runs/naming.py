"""The ids of runs, and the shorter names that people give for them."""

import os
import re
import secrets
from datetime import UTC, datetime

from spanscore.errors import SpanscoreError
from spanscore.evals.received import RECEIVED
from spanscore.evals.wording import ambiguous
from spanscore.store.api import Store

_LATEST = re.compile(r"latest(?:~(\d{1,6}))?")


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def names_a_file(name: str) -> bool:
    """As against a run."""
    return bool({".", "/", "\\"} & set(name)) or os.path.isfile(name)  # noqa: PTH113 (it can raise)


def runs_named(store: Store, name: str) -> list[str]:
    """By the start or the last part of an id. `latest~1` is the finished run before `latest`."""
    name = name.strip().lower()
    if back := _LATEST.fullmatch(name):
        query = (
            "SELECT run_id FROM runs WHERE finished_at IS NOT NULL AND rerun_of IS NULL"
            f" ORDER BY started_at DESC LIMIT 1 OFFSET {int(back[1] or 0)}"
        )
        return list(store.query(query)[0].to_pylist())
    query = (
        "SELECT run_id FROM runs WHERE starts_with(run_id, $name)"
        " OR (ends_with(run_id, '-' || $name) AND rerun_of IS NULL) ORDER BY run_id LIMIT 4"
    )
    found = list(store.query(query, {"name": name})[0].to_pylist())
    return [name] if name in found else found


def newest_run(store: Store) -> str:
    """Finished or live, with an item in it. Received scores come only if there are no others."""
    query = (
        "SELECT run_id FROM runs WHERE rerun_of IS NULL AND run_id IN (SELECT run_id FROM items)"
        f" ORDER BY run_id = '{RECEIVED}', started_at DESC LIMIT 1"
    )
    if not (found := store.query(query)[0].to_pylist()):
        raise SpanscoreError("The store has no run yet. Make one with: spanscore run PACK DATA")
    return str(found[0])


def resolve_run(store: Store, name: str) -> str:
    found = runs_named(store, name)
    if not found:
        raise SpanscoreError(f"No run has the id {name!r}. List them with: spanscore runs")
    if len(found) > 1:
        raise SpanscoreError(ambiguous(name, found))
    return found[0]
