"""Looking at the latest traces first, since a lake reads every file that no constant rules out."""

from datetime import UTC, datetime, timedelta

from spanscore.store.api import Store

_REACHES = (timedelta(hours=1), timedelta(days=1), timedelta(days=30))


def widening(store: Store, until: datetime | None = None) -> list[str]:
    """Conditions on `internal.traces` that reach ever further back. The last takes every trace."""
    end = f" AND start_time <= TIMESTAMPTZ '{until}'" if until else ""
    starts = [(until or datetime.now(UTC)) - reach for reach in _REACHES if store.lake()]
    return [*(f"start_time >= TIMESTAMPTZ '{start}'{end}" for start in starts), "true"]
