"""What a model was asked for a score, and what it replied."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from spanscore.analysis.lookup import StoredScore
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

_MOST_CALLS = 200


class ScoreKey(NamedTuple):
    run_id: str
    stage: str
    item_id: str
    span_id: str | None

    @classmethod
    def of(cls, score: StoredScore) -> "ScoreKey":
        return cls(score.run_id, score.stage, score.item_id, score.span_id)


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
    table = store.query(
        f"SELECT DISTINCT {', '.join(ScoreKey._fields)} FROM eval_calls"
        f" WHERE item_id IN {among('items')}",
        {"items": as_list({score.item_id for score in scores})},
    )
    return set(map(ScoreKey._make, results.rows(table))) & set(map(ScoreKey.of, scores))


def judge_calls(store: Store, score: ScoreKey) -> list[JudgeCall]:
    """Newest first: a trace that grows is judged again, and a failed call is tried again."""
    table = store.query(
        f"SELECT {', '.join(JudgeCall._fields)} FROM eval_calls WHERE run_id = $run_id"
        " AND stage = $stage AND item_id = $item_id AND coalesce(span_id, '') = $span_id"
        " ORDER BY time DESC",
        score._asdict() | {"span_id": score.span_id or ""},
        max_rows=_MOST_CALLS,
    )
    return list(map(JudgeCall._make, results.rows(table)))
