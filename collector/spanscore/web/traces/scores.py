"""Scores as a page lists them, and the details and the exchange with the judge behind one."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanscore.analysis.browsing.judging import (
    JudgeCall,
    ScoreKey,
    detailed,
    details_of,
    judge_calls,
    judged,
)
from spanscore.analysis.lookup import StoredScore
from spanscore.evals.result import OUTCOMES
from spanscore.store.api import Store
from spanscore.web.formats import show
from spanscore.web.traces.sections import Entry, Section

_SHOWN_OF_A_STAGE = 5
_WHY_SKIPPED = {
    "evidence": "For want of evidence",
    "optional": "Optional",
    "run_if": "Ruled out by its condition",
    "sample": "Not in the sample",
    "on_fail": "After an earlier failure",
    "cap": "Over the spending cap",
    "no_verdict": "Received with no verdict",
}


@dataclass(frozen=True)
class Shown:
    score: StoredScore
    judging: str | None  # the address of the prompt and the reply
    details: str | None  # likewise

    @property
    def why_skipped(self) -> str | None:
        return _WHY_SKIPPED.get(self.score.skipped_for or "")


@dataclass(frozen=True)
class Stage:
    """A stage may score each of thousands of spans, so only its worst few scores are listed."""

    worst: list[Shown]
    counts: Counter[str]


class Scores:
    def __init__(self, store: Store, scores: Sequence[StoredScore]) -> None:
        self.all = scores
        self.counts = Counter(score.outcome for score in scores)
        self._judged, self._detailed = judged(store, scores), detailed(store, scores)

    @property
    def outcome(self) -> str:
        return next((outcome for outcome in OUTCOMES if self.counts[outcome]), "unscored")

    def stages(self, *outcomes: str) -> list[Stage]:
        grouped: defaultdict[tuple[str, str], list[StoredScore]] = defaultdict(list)
        for score in self.all:
            if not outcomes or score.outcome in outcomes:
                grouped[score.pack, score.stage].append(score)
        return [
            Stage(
                [self._shown(score) for score in sorted(scores, key=rank)[:_SHOWN_OF_A_STAGE]],
                Counter(score.outcome for score in scores),
            )
            for scores in grouped.values()
        ]

    def of_span(self, span_id: str) -> list[Shown]:
        own = (score for score in self.all if span_id in (score.span_id, score.blamed_span_id))
        return list(map(self._shown, sorted(own, key=rank)))

    def _shown(self, score: StoredScore) -> Shown:
        key = ScoreKey.of(score)
        return Shown(
            score,
            _section("judging", key).address() if key in self._judged else None,
            _section("details", key).address() if key in self._detailed else None,
        )


def rank(score: StoredScore) -> int:
    return OUTCOMES.index(score.outcome)


def judging_of(store: Store, key: ScoreKey) -> Section:
    calls = judge_calls(store, key)
    numbered = zip(range(len(calls), 0, -1), calls, strict=True)
    return _section("judging", key, [e for n, call in numbered for e in _call(call, n, len(calls))])


def details_section(store: Store, key: ScoreKey) -> Section:
    repeats = details_of(store, key)
    entries = [
        Entry(name, value, note=f"repeat {number}" if len(repeats) > 1 else "", absent="null")
        for number, details in enumerate(repeats, 1)
        for name, value in details.items()
    ]
    return _section("details", key, entries)


def _section(name: str, key: ScoreKey, entries: Sequence[Entry] = ()) -> Section:
    owner = {"run": key.run_id, "stage": key.stage, "item": key.item_id, "span": key.span_id}
    return Section(name, "", entries, as_pairs=name == "details", owner=owner)


def _call(call: JudgeCall, number: int, of: int) -> Iterator[Entry]:
    which = f"Call {number} of {of} · " if of > 1 else ""
    for message in json.loads(call.messages or "[]"):
        role = str(message.get("role"))
        yield Entry(f"{which}Prompt", message.get("content"), "exact", role, role)
    tokens = f"{show(call.input_tokens)} in, {show(call.output_tokens)} out"
    price = [show(call.cost_usd, "usd"), show(call.latency_ms, "ms")]
    about = " · ".join([call.model, tokens, *(["from the cache"] if call.cached else price)])
    if call.reply is not None:
        yield Entry(f"{which}Reply", call.reply, "exact", "assistant", about)
    if call.error:
        yield Entry(f"{which}Error", call.error, "exact", "error", call.model)
