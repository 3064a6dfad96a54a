"""The pipeline's rows, and how whatever a scorer returned becomes one that can be stored."""

import json
import math
import reprlib
from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple

from spanscore.evals.item import Item
from spanscore.evals.score import Score
from spanscore.evals.wording import storable

Outcome = Literal["passed", "failed", "skipped", "error"]
SkippedFor = Literal["evidence", "run_if", "sample", "on_fail", "cap", "optional", "no_verdict"]

UNANSWERED = {"model_unavailable": True}  # the details of an error that a later try may mend
UNANSWERED_JSON = json.dumps(UNANSWERED, separators=(",", ":"))
OUTCOMES: tuple[Outcome, ...] = ("failed", "error", "passed", "skipped")  # the first one decides

_MAX_DETAILS_DEPTH = 32


class Result(NamedTuple):
    stage: str
    span_id: str | None  # set only where a span was scored
    outcome: Outcome
    score: float | None
    label: str | None
    reason: str
    blamed_span_id: str | None
    skipped_for: SkippedFor | None
    details: dict[str, Any] | None


class Scored(NamedTuple):
    item: Item
    results: list[Result]


class Unusable(Exception):
    """A scorer returned something that is no verdict."""


def skipped(stage: str, span_id: str | None, why: SkippedFor, reason: str) -> Result:
    return Result(stage, span_id, "skipped", None, None, _text(reason), None, why, None)


def errored(stage: str, span_id: str | None, reason: str) -> Result:
    return Result(stage, span_id, "error", None, None, _text(reason), None, None, None)


def scored(stage: str, span_id: str | None, returned: object) -> Result:
    if not isinstance(returned, Score):
        if not _is_bool(returned):
            raise Unusable(
                f"returned {reprlib.repr(returned)}, which is no verdict: return True, False, "
                "Score(passed, score=...) or Score.skip(reason)"
            )
        returned = Score(bool(returned))
    if returned.skipped:
        return skipped(stage, span_id, "evidence", returned.reason or "The scorer skipped it.")
    if not _is_bool(passed := returned.passed):
        raise Unusable(f"gave passed={reprlib.repr(passed)}, which is neither True nor False")
    return Result(
        stage,
        span_id,
        "passed" if passed else "failed",
        float(passed) if returned.score is None else _number(returned.score),
        None if returned.label is None else _text(returned.label),
        _text(returned.reason or ("The check passed." if passed else "The check failed.")),
        _blamed(returned.blame) or (None if passed else span_id),
        None,
        None if returned.details is None else as_json(returned.details),
    )


def overall(rows: Sequence[Result]) -> Outcome:
    """Failed if any row failed, else an error if any erred, else passed if any passed."""
    outcomes = {row.outcome for row in rows}
    return next((outcome for outcome in OUTCOMES if outcome in outcomes), "skipped")


def _is_bool(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy's too


def _number(score: Any) -> float:
    if not hasattr(score, "__float__") or not math.isfinite(score):
        raise Unusable(f"gave the score {reprlib.repr(score)}, which is not a finite number")
    return float(score)


def _blamed(blame: object) -> str | None:
    span_id = getattr(blame, "span_id", blame)
    if span_id is not None and not isinstance(span_id, str):
        raise Unusable(f"blamed {reprlib.repr(blame)}, which is neither a span nor a span's id")
    return span_id and _text(span_id)


def _text(value: object) -> str:
    return storable(str(value))


def as_json(details: object) -> dict[str, Any]:
    if not isinstance(details, Mapping):
        raise Unusable(f"gave the details {reprlib.repr(details)}, which are not a dict")
    return {_text(key): _json(value, 1) for key, value in details.items()}


def _json(value: object, depth: int) -> Any:
    """Plain JSON. What JSON cannot hold, such as NaN, a date or a huge integer, becomes text."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int) and abs(value) < 2**63:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if depth > _MAX_DETAILS_DEPTH:
        raise Unusable(f"gave details nested more than {_MAX_DETAILS_DEPTH} deep")
    if isinstance(value, list | tuple):
        return [_json(member, depth + 1) for member in value]
    if isinstance(value, Mapping):
        return {_text(key): _json(member, depth + 1) for key, member in value.items()}
    if isinstance(value, Set):
        return _json(sorted(value, key=str), depth)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return _json(value.tolist(), depth + 1)
    return _text(value)
