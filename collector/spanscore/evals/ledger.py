"""The record of model calls, which is also the cache of their replies and the source of caps."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from operator import attrgetter
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals import rows
from spanscore.evals.cache_file import CacheFile
from spanscore.evals.run import Spending
from spanscore.llm.budget import Budget, Caps
from spanscore.llm.calls import MOCK, Call, Reply
from spanscore.store import results
from spanscore.store.api import Changes, Store
from spanscore.store.privacy import in_force
from spanscore.store.rows import EvalCallRow
from spanscore.trace.privacy import Privacy

log = logging.getLogger(__name__)

DEFAULT_CAPS = Caps(usd=10.0, unpriced_calls=5_000)  # for a run, and for a day of live scoring

TARGET = "target"  # the stage and the model of a call to a code target
# The dollars, and the number of calls with no known price.
SPENT_SQL = f"""
    SELECT coalesce(sum(cost_usd), 0), count(*) FILTER (cost_usd IS NULL AND model <> '{TARGET}')
    FROM eval_calls"""

_RETRY_SECONDS = 1.0
_FLUSH_SECONDS = 60.0
_REUSABLE = f"reply IS NOT NULL AND NOT cached AND model NOT IN ('{MOCK}', '{TARGET}')"
_REPLY = ("reply", "reported_model", *Reply._fields[2:])  # its columns


class StoreLedger:
    """Implements `Ledger`. Calls are saved at once, by a thread, so no caller waits for a commit.

    With `only_run`, the cache is that run's own calls. A `private` one stores no prompt or reply.
    With `most_cached`, the cache is only that many of the latest replies.
    """

    def __init__(
        self,
        store: Store | None,
        budget: Callable[[], Budget],
        *,
        file: CacheFile | None = None,
        only_run: str | None = None,
        private: bool = False,
        most_cached: int | None = None,
    ) -> None:
        self._store, self._budget, self._file, self._private = store, budget, file, private
        self._only_run, self._most_cached = only_run, most_cached
        self.spending = Spending()
        self._reusable = _REUSABLE + (" AND run_id = $run" if only_run else "")
        # Most look-ups miss, and knowing the keys spares them a query.
        self._keys = dict(self._select("cache_key, endpoint", latest=most_cached))
        self._held: list[tuple[float | None, Budget]] = []
        self._unsaved: list[EvalCallRow] = []
        self._changed = threading.Condition()
        self._closed = False
        self._saver = threading.Thread(target=self._keep_saving, name="ledger", daemon=True)
        self._saver.start()

    @property
    def budget(self) -> Budget:
        return self._budget()

    def privacy(self) -> Privacy:
        return in_force(self._store)

    def has(self, key: str, endpoint: str) -> bool:
        return self._keys.get(key) == endpoint or bool(self._in_file(key, endpoint))

    def lookup(self, key: str, endpoint: str | None) -> Reply | None:
        if reply := self._in_file(key, endpoint):
            return reply
        if key not in self._keys:
            return None
        found = [
            (row.endpoint, *attrgetter(*_REPLY)(row))
            for row in self._unsaved.copy()
            if row.cache_key == key and row.reply is not None and not row.cached
        ] or self._select(f"endpoint, {', '.join(_REPLY)}", key)
        # The latest, since --no-cache may have replaced an earlier one.
        replies = (Reply(*reply) for at, *reply in reversed(found) if endpoint in (at, None))
        return next(replies, None)

    def reserve(self, at_most_usd: float | None) -> None:
        budget = self._budget()
        budget.reserve(at_most_usd)
        with self._changed:
            self._held.append((at_most_usd, budget))

    def settle(self, at_most_usd: float | None, call: Call) -> None:
        with self._changed:  # the budget that it came from may be yesterday's
            position = [usd for usd, _ in self._held].index(at_most_usd)
            _, budget = self._held.pop(position)
        try:
            self.note(call)
        finally:
            budget.settle(at_most_usd, call.cost_usd)

    def note(self, call: Call) -> None:
        with self._changed:
            self._count(call)
            self._record(call)
            if self._store and call.reply and not call.cached:
                self._keys[call.key] = call.endpoint
                if self._most_cached and len(self._keys) > self._most_cached:
                    del self._keys[next(iter(self._keys))]
        if self._file:
            self._file.note(call)

    def charge(self, call: Call) -> None:
        """Record a call to a code target. No cache has its reply, and its cost is no `spending`."""
        self.budget.charge(call.cost_usd or 0.0)
        with self._changed:
            self._record(call)

    def flush(self) -> None:
        """Wait until the calls so far are in the store, unless it is out of reach."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unsaved, _FLUSH_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._saver.join()

    def _record(self, call: Call) -> None:
        if self._store:
            row = rows.eval_call_row(call)
            if call.cached:  # its tokens are counted where they were paid for
                row = row._replace(input_tokens=None, output_tokens=None)
            self._unsaved.append(row._replace(messages=None, reply=None) if self._private else row)
            self._changed.notify_all()

    def _in_file(self, key: str, endpoint: str | None) -> Reply | None:
        return self._file.lookup(key, endpoint) if self._file and not self._only_run else None

    def _count(self, call: Call) -> None:
        spending = self.spending
        if call.model == MOCK:
            spending.mock_calls += 1
        elif call.cached:
            spending.cached_calls += 1
        else:
            spending.calls += 1
            spending.unpriced_calls += call.cost_usd is None
            spending.cost_usd = round(spending.cost_usd + (call.cost_usd or 0), 10)

    def _keep_saving(self) -> None:
        while self._store:
            with self._changed:
                self._changed.wait_for(lambda: self._unsaved or self._closed)
                calls = self._unsaved.copy()
            if not calls:
                return
            try:
                self._store.save(Changes(eval_calls=calls))
            except SpanscoreError as error:
                if self._closed:
                    log.error("%d model calls could not be recorded: %s", len(calls), error)
                    return
                time.sleep(_RETRY_SECONDS)
            else:
                with self._changed:
                    del self._unsaved[: len(calls)]
                    self._changed.notify_all()

    def _select(
        self, columns: str, key: str | None = None, latest: int | None = None
    ) -> list[tuple[Any, ...]]:
        """Oldest first."""
        if not self._store:
            return []
        where = self._reusable + (" AND cache_key = $key" if key else "")
        parameters = {"key": key, "run": self._only_run}
        query = f"SELECT {columns} FROM eval_calls WHERE {where}"
        query += f" ORDER BY time DESC LIMIT {latest}" if latest else ""
        found = list(map(tuple, results.rows(self._store.query(query, parameters))))
        return found[::-1] if latest else found


def run_budget(store: Store | None, run_id: str, caps: Caps, *, resumable: bool) -> Budget:
    """What a run has spent before, if it is being resumed, counts."""
    usd, calls = _spent(store, "run_id = $given", run_id) if store else (0.0, 0)
    again = f": spanscore run --resume {run_id}" if resumable else ", and start again."
    mend = f"To go on, raise --max-cost or --max-calls{again}"
    return Budget(caps, usd, calls, name="This run's cap", mend=mend)


class DailyBudget:
    """Gives the budget that all live scoring shares today, by UTC."""

    def __init__(self, store: Store, caps: Caps) -> None:
        self._store, self._caps = store, caps
        self._days: dict[date, Budget] = {}
        self._lock = threading.Lock()

    def __call__(self) -> Budget:
        today = datetime.now(UTC).date()
        with self._lock:
            if today not in self._days:
                spent = _spent(
                    self._store, "run_id LIKE 'live-%' AND time >= $given::DATE", str(today)
                )
                mend = (
                    "Raise --max-daily-cost or --max-daily-calls; `spanscore run` scores history."
                )
                self._days = {today: Budget(self._caps, *spent, name="The daily cap", mend=mend)}
            return self._days[today]


def _spent(store: Store, where: str, given: str) -> tuple[float, int]:
    table = store.query(f"{SPENT_SQL} WHERE {where}", {"given": given})
    [[usd, unpriced_calls]] = results.rows(table)
    return usd, unpriced_calls
