"""Counting live scores, and noticing a stage that mostly errs, lacks evidence or is capped."""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from spanscore.evals.received import RECEIVED
from spanscore.store.rows import ScoreRow

log = logging.getLogger(__name__)

_WINDOW, _LEAST = 50, 10
_SECONDS_BETWEEN_WARNINGS = 600
# Senders name the stages of received scores, so those get a small share of their own.
_MOST_STAGES, _MOST_RECEIVED_STAGES = 500, 50
_OTHER = "(other)"
_LONGEST_NAME = 100
_TROUBLES = {"error": "gave an error", "evidence": "lacked evidence", "cap": "were capped"}


class Health:
    """Goes by each stage's latest scores, leaving out those where it was not meant to run."""

    def __init__(self) -> None:
        self._latest: defaultdict[tuple[str, str], deque[ScoreRow]] = defaultdict(
            lambda: deque(maxlen=_WINDOW)
        )
        self._outages: dict[str, str] = {}
        self._broken_packs: list[str] = []
        self._quiet_until: dict[object, float] = {}
        self._sources: list[Callable[[], Iterable[str]]] = []
        self._outcomes: dict[tuple[str, str], Counter[str]] = {}
        self._counting = threading.Lock()

    def observe(self, scores: Collection[ScoreRow]) -> None:
        self._count(scores)
        troubled = set()
        for row in scores:
            if row.skipped_for in (None, "evidence", "cap") and row.run_id != RECEIVED:
                self._latest[row.pack, row.stage].append(row)
                if row.skipped_for or row.outcome == "error":
                    troubled.add((row.pack, row.stage))
                if row.skipped_for == "cap" or row.outcome == "error":
                    said = f"{row.pack}/{row.stage} did not score {row.item_id}: {row.reason}"
                    self._tell((row.pack, row.stage, row.outcome), said)
        for stage in troubled:
            self._tell(stage, self._warning(*stage))

    def outcomes(self) -> dict[tuple[str, str], Counter[str]]:
        """Since the start, by pack and stage. Past a limit, further stages count as one."""
        with self._counting:
            return {stage: counts.copy() for stage, counts in self._outcomes.items()}

    def include(self, warnings: Callable[[], Iterable[str]]) -> None:
        """Show another part's warnings with these."""
        self._sources.append(warnings)

    def outage(self, lane: str, reason: str | None) -> None:
        if reason:
            self._outages[lane] = f"Traces are waiting for a model to answer. {reason}"
            self._tell(lane, self._outages[lane])
        elif self._outages.pop(lane, None):
            self._quiet_until.pop(lane, None)
            log.warning("The model answers again, and the traces that waited are being scored.")

    def broken_packs(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self._broken_packs:
                log.warning("%s", warning)
        self._broken_packs = warnings

    def keep_only(self, packs: Collection[str]) -> None:
        """Forget the scores of other packs, which are edited or off."""
        for stage in [stage for stage in list(self._latest) if stage[0] not in packs]:
            del self._latest[stage]

    def forget_lane(self, lane: str) -> None:
        self._outages.pop(lane, None)

    def warnings(self) -> list[str]:
        of_stages = (self._warning(*stage) for stage in list(self._latest))
        outages = dict.fromkeys(self._outages.copy().values())
        others = (warning for source in self._sources for warning in source())
        return [*self._broken_packs, *outages, *others, *filter(None, of_stages)]

    def _count(self, scores: Iterable[ScoreRow]) -> None:
        counts = Counter(map(attrgetter("pack", "stage", "outcome"), scores))
        with self._counting:
            for (pack, stage, outcome), count in counts.items():
                self._counts_of(pack, stage[:_LONGEST_NAME])[outcome] += count

    def _counts_of(self, pack: str, stage: str) -> Counter[str]:
        if (pack, stage) not in self._outcomes:
            received = sum(known == RECEIVED for known, _ in self._outcomes)
            if pack == RECEIVED and received >= _MOST_RECEIVED_STAGES:
                stage = _OTHER
            elif len(self._outcomes) >= _MOST_STAGES:
                pack = stage = _OTHER
        return self._outcomes.setdefault((pack, stage), Counter())

    def _warning(self, pack: str, stage: str) -> str | None:
        rows = list(self._latest[pack, stage].copy())
        troubles = [row for row in rows if row.outcome in ("error", "skipped")]
        if len(rows) < _LEAST or 2 * len(troubles) <= len(rows):
            return None
        counts = Counter(row.skipped_for or "error" for row in troubles).most_common()
        told = " and ".join(f"{count} {_TROUBLES[trouble]}" for trouble, count in counts)
        return f"{pack}/{stage}: of its last {len(rows)} scores, {told}. {troubles[-1].reason}"

    def _tell(self, topic: object, message: str | None) -> None:
        if message and time.monotonic() >= self._quiet_until.get(topic, 0):
            self._quiet_until[topic] = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            log.warning("%s", message)
