"""What the runs that browsers start may spend in a day, by UTC, all together."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from typing import NamedTuple

from spanscore.evals.ledger import SPENT_SQL, run_budget
from spanscore.llm.budget import Budget, Caps
from spanscore.store.api import Store, among, as_list
from spanscore.store.results import rows
from spanscore.store.rows import SavedRow
from spanscore.store.saved import Shelf

_SPENT_BY = f"{SPENT_SQL} WHERE time >= $day::DATE AND regexp_replace(run_id, '^rerun-', '') IN"
_FROM_BROWSERS = "(SELECT run_id FROM runs WHERE (request ->> 'from_browser') = 'true')"
_MEND = "Start it again with a higher limit, or tomorrow if the server's daily cap is used up."
_KIND, _KEY = "spending", "of deleted runs"


class _Spent(NamedTuple):
    day: date
    usd: float
    unpriced_calls: int


def left_today(store: Store, daily: Caps) -> Caps:
    today = _spent_today(store, _FROM_BROWSERS)
    return Caps(max(daily.usd - today.usd, 0), max(daily.unpriced_calls - today.unpriced_calls, 0))


def browser_budget(store: Store, run_id: str, caps: Caps, daily: Caps) -> Budget:
    """The run's own limit, or what is left of the day's. It holds while no other run is paying."""
    today = _spent_today(store, _FROM_BROWSERS)
    own_usd = run_budget(store, run_id, caps, resumable=False).spent_usd
    if caps.usd - own_usd < daily.usd - today.usd:
        own = daily._replace(usd=caps.usd)
        return Budget(own, own_usd, today.unpriced_calls, name="The limit", mend=_MEND)
    return Budget(daily, today.usd, today.unpriced_calls, name="The daily cap", mend=_MEND)


def carried_over(store: Store, run_ids: Collection[str]) -> list[SavedRow]:
    """To save as these runs are deleted, since the money that they spent does not come back."""
    today = _spent_today(store, among("runs"), runs=as_list(run_ids))
    is_any = today.usd or today.unpriced_calls
    return [Shelf(store, _KIND, _Spent).row(_KEY, today)] if is_any else []


def _spent_today(store: Store, which_runs: str, **parameters: str) -> _Spent:
    """With what deleted runs spent."""
    day = datetime.now(UTC).date()
    [[usd, calls]] = rows(store.query(f"{_SPENT_BY} {which_runs}", {"day": str(day), **parameters}))
    if (gone := Shelf(store, _KIND, _Spent).get(_KEY)) and gone.day == day:
        usd, calls = usd + gone.usd, calls + gone.unpriced_calls
    return _Spent(day, usd, calls)
