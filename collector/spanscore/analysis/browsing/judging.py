"""What lies behind a score: its details, what a model was asked, and what it replied."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from spanscore.analysis.lookup import StoredScore
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

_DAY_SECONDS = 86_400
_MOST_CALLS = 200
_THIS = "run_id = $run_id AND stage = $stage AND item_id = $item_id"
_THIS += " AND coalesce(span_id, '') = $span_id"


class ScoreKey(NamedTuple):
    run_id: str
    stage: str
    item_id: str
    span_id: str | None

    @classmethod
    def of(cls, score: StoredScore) -> "ScoreKey":
        return cls(score.run_id, score.stage, score.item_id, score.span_id)

    @property
    def parameters(self) -> dict[str, str]:
        return self._asdict() | {"span_id": self.span_id or ""}


class JudgeCall(NamedTuple):
    time: datetime
    model: str
    messages: str  # JSON: each has a role and a content
    settings: str
    reply: str | None
    error: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float | None
    cached: bool


def judged(store: Store, scores: Sequence[StoredScore]) -> set[ScoreKey]:
    """Those of these scores for which a model was called."""
    if not scores:
        return set()
    # No call is begun a day before its score, so a lake need not read the older ones.
    first = min(int(score.scored_at.timestamp()) for score in scores) - _DAY_SECONDS
    since_ns = max(first, 0) * 10**9 if store.lake() else 0
    return _found_in(store, f"(FROM internal.eval_calls WHERE started_ns >= {since_ns})", scores)


def detailed(store: Store, scores: Sequence[StoredScore]) -> set[ScoreKey]:
    """Those of these scores that have details."""
    if not scores:
        return set()
    # Scores lie in the order of their times, so this spares reading the others.
    times = [int(score.scored_at.timestamp()) for score in scores]
    then = f"scored_ns BETWEEN {(min(times) - 1) * 10**9} AND {(max(times) + 1) * 10**9}"
    return _found_in(store, f"(FROM internal.scores WHERE {then} AND details NOT NULL)", scores)


def details_of(store: Store, score: ScoreKey) -> list[dict[str, Any]]:
    """One for each repeat."""
    query = f"SELECT details FROM scores WHERE {_THIS} AND details NOT NULL ORDER BY repeat"
    return [json.loads(text) for (text,) in results.rows(store.query(query, score.parameters))]


def _found_in(store: Store, source: str, scores: Sequence[StoredScore]) -> set[ScoreKey]:
    table = store.query(
        f"SELECT DISTINCT {', '.join(ScoreKey._fields)} FROM {source}"
        f" WHERE item_id IN {among('items')}",
        {"items": as_list({score.item_id for score in scores})},
    )
    return set(map(ScoreKey._make, results.rows(table))) & set(map(ScoreKey.of, scores))


def judge_calls(store: Store, score: ScoreKey) -> list[JudgeCall]:
    """Newest first: a trace that grows is judged again, and a failed call is tried again."""
    table = store.query(
        f"SELECT {', '.join(JudgeCall._fields)} FROM eval_calls WHERE {_THIS} ORDER BY time DESC",
        score.parameters,
        max_rows=_MOST_CALLS,
    )
    return list(map(JudgeCall._make, results.rows(table)))
