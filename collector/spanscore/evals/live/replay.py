"""Taking recorded traces in as if they had arrived live."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from spanscore.errors import StoreError
from spanscore.evals.ledger import DailyBudget, StoreLedger
from spanscore.evals.live import work
from spanscore.evals.live.lanes import DEFAULT_PACK, live_run, live_run_id, single_lane
from spanscore.evals.pace import Pace
from spanscore.evals.packs import Pack, load_pack
from spanscore.evals.pipeline import Options
from spanscore.evals.sessions import Gathered, read_stored, stored_keys
from spanscore.evals.sources import in_pieces
from spanscore.evals.supervision.batch import Supervision
from spanscore.evals.totals import OVERALL_SQL, Totals
from spanscore.evals.wording import commonest
from spanscore.llm.budget import Caps
from spanscore.llm.client import Client
from spanscore.store import results
from spanscore.store.api import MAIN_LANE, Store, among, as_list, read_in_pieces
from spanscore.trace.records import Batch

_POLL_SECONDS = 0.1


class Replay(ExitStack):
    """A server beside it scores the traces with its own packs; any others are scored here."""

    def __init__(
        self, store: Store, packs: Sequence[Pack], caps: Caps, scorer_timeout: float = 0
    ) -> None:
        super().__init__()
        self._store, self._packs = store, packs
        self._options = Options(
            score_with=self.enter_context(Supervision(scorer_timeout)).score_items
        )
        self.trace_ids: dict[str, None] = {}  # in order of arrival
        self.spans = self.logs = 0
        self._caps = caps

    def take(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self._store.ingest(batch, rescore=True)
            self.trace_ids |= dict.fromkeys(span.trace_id for span in batch.spans)
            self.trace_ids |= dict.fromkeys(log.trace_id for log in batch.logs if log.trace_id)
            self.spans += len(batch.spans)
            self.logs += len(batch.logs)

    def score(self, advance: Callable[[int], None] = lambda traces: None) -> dict[str, Totals]:
        """Return once every trace taken has its scores, with each pack's count of items."""
        served = self._store.live_runs()
        packs = self._packs or ([] if served else [load_pack(DEFAULT_PACK)])
        own = [pack for pack in packs if live_run_id(pack) not in served]
        trace_ids = list(self.trace_ids)
        sessions = stored_keys(self._store, trace_ids)  # a trace may be about to leave one
        if served:
            self._wait_for_server(trace_ids, advance if not own else lambda traces: None)
        if any(pack.calls_models for pack in own):
            ledger = StoreLedger(self._store, DailyBudget(self._store, self._caps))
            self.enter_context(closing(ledger))
            client = self.enter_context(closing(Client(ledger)))
            self._options = replace(self._options, ask=client.ask)
        if own:
            self._score_here(own, None if served else MAIN_LANE, advance)
        sessions = list(dict.fromkeys(sessions + stored_keys(self._store, trace_ids)))
        if served:
            self._wait_for_server(sessions, lambda sessions: None)
        self._score_sessions_here(own, sessions)
        run_ids = served + [live_run_id(pack) for pack in own]
        return item_totals(self._store, run_ids, trace_ids, sessions)

    def _wait_for_server(self, keys: list[str], advance: Callable[[int], None]) -> None:
        self._store.hurry(keys)
        before = len(keys)
        while waiting := self._store.backlog(keys):
            advance(before - waiting)
            before = waiting
            time.sleep(_POLL_SECONDS + waiting / 20_000)
            if not self._store.live_runs():
                raise StoreError(
                    "The server stopped. The spans are stored, and it will score the rest of them "
                    "when it starts again."
                )

    def _score_here(
        self, packs: list[Pack], finished_lane: str | None, advance: Callable[[int], None]
    ) -> None:
        lane, runs, pace = single_lane(packs), [live_run(pack) for pack in packs], Pace()
        remaining = list(self.trace_ids)
        while remaining:
            changed: list[str] = []  # by another writer, while they were being scored
            for read in read_in_pieces(self._store, remaining):
                for piece in pace.pieces([stored for stored in read if stored.revision]):
                    changes = work.score(
                        lane, [Gathered(s.trace_id, s.records) for s in piece], self._options
                    )
                    work.supersede(changes, lane, {s.trace_id: s.revision for s in piece})
                    changes.runs += runs
                    changes.finished_lane = finished_lane
                    stale = self._store.save(changes)
                    changed += stale
                    advance(len(piece) - len(stale))
            remaining = changed

    def _score_sessions_here(self, packs: list[Pack], keys: list[str]) -> None:
        lane, pace = single_lane(packs, of_sessions=True), Pace()
        for read in in_pieces(read_stored(self._store, keys)) if lane.shares else ():
            for piece in pace.pieces(read):
                changes = work.score(lane, piece, self._options)
                work.supersede(changes, lane, {key: 0 for key, _ in piece})
                self._store.save(changes)


def content_gaps(store: Store, trace_ids: list[str]) -> list[str]:
    """What these traces lack, with the mends."""
    gaps = store.query(
        f"SELECT content_gap, count(*) FROM traces WHERE trace_id IN {among('traces')}"
        " AND content_gap IS NOT NULL GROUP BY 1",
        {"traces": as_list(trace_ids)},
    )
    return commonest(Counter(dict(map(tuple, results.rows(gaps)))), "trace")


def item_totals(
    store: Store, run_ids: list[str], trace_ids: list[str], sessions: list[str]
) -> dict[str, Totals]:
    counts = store.query(
        f"""
        SELECT pack, outcome, count(*) FROM (
            SELECT pack, {OVERALL_SQL} AS outcome FROM scores
            WHERE run_id IN {among("runs")} AND coalesce(trace_id, session_id) IN {among("keys")}
            GROUP BY pack, run_id, item_id
        ) GROUP BY ALL ORDER BY ALL""",
        {"runs": as_list(run_ids), "keys": as_list(trace_ids + sessions)},
    )
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pack, outcome, count in results.rows(counts):
        outcomes[pack][outcome] = count
    return {pack: Totals.of(counted) for pack, counted in outcomes.items()}
