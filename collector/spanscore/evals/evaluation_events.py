"""OpenTelemetry's `gen_ai.evaluation.result` event, read as a score and written from one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from spanscore.evals.result import Outcome, Result
from spanscore.store.rows import ScoreRow
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.trace.values import label, number, text

EVENT = "gen_ai.evaluation.result"

_NAME, _EXPLANATION = "gen_ai.evaluation.name", "gen_ai.evaluation.explanation"
_VALUE, _LABEL = "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label"
_ERROR_TYPE, _RESPONSE_ID = "error.type", "gen_ai.response.id"
_PACK, _OWN_LABEL, _BLAMED = "spanscore.pack", "spanscore.label", "spanscore.blamed_span_id"

_LABELS = {"passed": "pass", "failed": "fail", "skipped": "skipped"}
# Only words that are good or bad whatever is measured. "True" may mean that a reply is toxic.
_VERDICTS: dict[str, Outcome] = {
    **dict.fromkeys(("pass", "passed", "correct", "relevant"), "passed"),
    **dict.fromkeys(("fail", "failed", "incorrect", "not_relevant", "irrelevant"), "failed"),
    **dict.fromkeys(("skip", "skipped", "not_evaluated"), "skipped"),
    "error": "error",
}
_NO_VERDICT = "The evaluator did not say pass or fail."
_UNEXPLAINED = "The evaluator gave no explanation."


class _Event(NamedTuple):
    time_ns: int
    span_id: str | None
    attributes: dict[str, Any]
    service: str | None


def has_events(records: Batch) -> bool:
    """Quick, and may be true of a span that only mentions the event."""
    return any(EVENT in span.events for span in records.spans) or any(
        log.event_name == EVENT for log in records.logs
    )


def results_in(trace: Trace) -> list[Result]:
    """The latest for each name and span. One of the root, or of no span, is of the whole trace."""
    latest: dict[tuple[str, str], Result] = {}
    for event in sorted(_events(trace._records), key=_order):
        span_id = event.span_id or _responder(trace, event.attributes.get(_RESPONSE_ID))
        result = _result(event, None if span_id == trace.root.span_id else span_id)
        latest[result.stage, result.span_id or ""] = result
    return [latest[key] for key in sorted(latest)]


def attributes_of(score: ScoreRow) -> dict[str, Any]:
    """Only a pass or a failure has a value, and an error has no label."""
    attributes = {
        _NAME: score.stage,
        _VALUE: score.score if score.outcome in ("passed", "failed") else None,
        _LABEL: _LABELS.get(score.outcome),
        _EXPLANATION: score.reason,
        _ERROR_TYPE: "scorer_error" if score.outcome == "error" else None,
        "gen_ai.conversation.id": score.session_id,
        _PACK: score.pack,
        "spanscore.pack_version": score.pack_version,
        "spanscore.run_id": score.run_id,
        _OWN_LABEL: score.label,
        _BLAMED: score.blamed_span_id,
        "spanscore.skipped_for": score.skipped_for,
    }
    return {key: value for key, value in attributes.items() if value is not None}


def _events(records: Batch) -> Iterator[_Event]:
    for log in records.logs:
        if log.event_name == EVENT:
            attributes = orjson.loads(log.attributes)
            yield _Event(log.time_ns or log.observed_ns, log.span_id, attributes, log.service)
    for span in records.spans:
        for event in orjson.loads(span.events) if EVENT in span.events else ():
            if event["name"] == EVENT:
                time_ns, attributes = event["time_unix_nano"], event["attributes"]
                yield _Event(time_ns, span.span_id, attributes, span.service)


def _order(event: _Event) -> tuple[int, bytes]:
    """Ties go by content, so that the order of arrival never matters."""
    return event.time_ns, orjson.dumps(event[1:], option=orjson.OPT_SORT_KEYS)


def _responder(trace: Trace, response_id: Any) -> str | None:
    spans = trace.spans if response_id else ()
    return next((s.span_id for s in spans if s.attributes.get(_RESPONSE_ID) == response_id), None)


def _result(event: _Event, span_id: str | None) -> Result:
    rest = dict(event.attributes)
    name, said = label(rest.pop(_NAME, None)), text(rest.pop(_LABEL, None))
    explanation, error_type = text(rest.pop(_EXPLANATION, None)), rest.get(_ERROR_TYPE)
    value = number(rest.get(_VALUE))
    if value is not None:  # anything else stays in the details
        del rest[_VALUE]
    outcome = _VERDICTS.get((said or "").strip().lower().replace(" ", "_"))
    if error_type:
        outcome, reason = "error", explanation or f"The evaluator failed: {text(error_type)}."
    elif not name:
        outcome, reason = "error", f"The event has no {_NAME}."
    elif outcome:
        reason = explanation or _UNEXPLAINED
    else:
        reason = f"{_NO_VERDICT} {explanation or ''}".strip()
    # Two packs of another spanscore may each have a stage of this name.
    stage = "/".join(filter(None, [label(rest.pop(_PACK, None)), name or "unnamed"]))
    return Result(
        stage=stage,
        span_id=span_id,
        outcome=outcome or "skipped",
        score=None if outcome in ("error", "skipped") else value,
        label=text(rest.pop(_OWN_LABEL, said)),
        reason=reason,
        blamed_span_id=label(rest.pop(_BLAMED, None)) or (span_id if outcome == "failed" else None),
        skipped_for="no_verdict" if outcome in (None, "skipped") else None,
        details={"received_from": event.service} | rest,
    )
