"""Privacy rules, applied to rows on their way into a store.

Most rows come from records that were redacted already. But extraction joins pieces of text, a
scorer can say anything, and a dataset or a label was never a record.
"""

import json
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeVar

import orjson

from spanscore.store.api import Changes
from spanscore.store.rows import (
    EvalCallRow,
    ItemRow,
    LabelRow,
    RunRow,
    ScoreRow,
    ToolCallRow,
    TraceRow,
)
from spanscore.trace.privacy import Privacy
from spanscore.trace.privacy.marks import REDACTED

Row = TypeVar("Row", TraceRow, ToolCallRow, ItemRow, ScoreRow, EvalCallRow, LabelRow)

NO_REASON = "The reason was not kept, since it may quote content."

_ITEM_TEXTS = ("input", "output", "expected_output", "prompt")
_FEEDBACK = "feedback"  # the source of labels that an agent's own users gave


def screened(privacy: Privacy, changes: Changes) -> Changes:
    if not privacy:
        return changes
    changes = replace(changes, adopt=privacy.applied_to(changes.adopt))
    if not privacy.keeps_content:
        changes = _without_content(changes)
    return _redacted(privacy, changes) if privacy.redacts else changes


def _redacted(privacy: Privacy, changes: Changes) -> Changes:
    def texts(rows: list[Row], *names: str) -> list[Row]:
        if not privacy.may_redact(*(getattr(row, name) for row in rows for name in names)):
            return rows
        return [
            row._replace(**{name: privacy.redact(getattr(row, name)) for name in names})
            for row in rows
        ]

    # A model's reply is redacted as it comes, where an embedding can be told from a text.
    calls = texts(changes.eval_calls, "messages", "error")
    return replace(
        changes,
        traces=texts(changes.traces, "input", "output"),
        tool_calls=texts(changes.tool_calls, "arguments", "result"),
        items=texts(changes.items, *_ITEM_TEXTS, "metadata"),
        scores=texts(changes.scores, "label", "reason", "details"),
        eval_calls=[_call(privacy, call) for call in calls],
        labels=[_label(privacy, label) for label in texts(changes.labels, "note")],
    )


def _call(privacy: Privacy, call: EvalCallRow) -> EvalCallRow:
    if call.trace_id and call.item_id.startswith(call.trace_id):
        return call
    return call._replace(item_id=privacy.identifier(call.item_id))


def _label(privacy: Privacy, label: LabelRow) -> LabelRow:
    if label.value and label.value.startswith(('"', "[")):
        label = label._replace(value=privacy.redact(label.value))
    if not (label.trace_id or label.session_id):
        label = label._replace(item_id=privacy.identifier(label.item_id))
    if label.source != _FEEDBACK:
        return label
    label = label._replace(rater=privacy.identifier(label.rater, "user.id"))
    if not label.session_id:
        return label
    session_id = privacy.identifier(label.session_id, "session.id")
    if not label.trace_id and label.item_id == label.session_id:
        subject = label.subject.removesuffix(label.session_id) + session_id
        label = label._replace(subject=subject, item_id=session_id)
    return label._replace(session_id=session_id)


def _without_content(changes: Changes) -> Changes:
    key = attrgetter("run_id", "item_id")
    told = {key(item) for item in changes.items if _has_text(item)}
    return replace(
        changes,
        traces=[row._replace(input=None, output=None) for row in changes.traces],
        tool_calls=[row._replace(arguments=None, result=None) for row in changes.tool_calls],
        items=[_bare_item(row) if _has_text(row) else row for row in changes.items],
        scores=[_bare_score(row) if key(row) in told else row for row in changes.scores],
        eval_calls=[
            row._replace(messages=None, reply=None, error=row.error and REDACTED)
            for row in changes.eval_calls
        ],
        labels=[_bare_feedback(row) if row.source == _FEEDBACK else row for row in changes.labels],
        runs=list(map(_bare_run, changes.runs)),
    )


def _has_text(item: ItemRow) -> bool:
    return item.metadata != "{}" or any(attrgetter(*_ITEM_TEXTS)(item))


def _bare_item(item: ItemRow) -> ItemRow:
    """Labels know a row by what it says, so each has to say something of its own."""
    own = orjson.dumps({} if item.trace_id else {"item_id": item.item_id}).decode()
    return item._replace(input=None, output=None, expected_output=None, prompt=None, metadata=own)


def _bare_score(score: ScoreRow) -> ScoreRow:
    if score.skipped_for not in (None, "evidence", "optional"):
        return score  # the pipeline's own words
    label = score.label if _is_word(score.label) else REDACTED
    return score._replace(reason=NO_REASON, label=label, details=None)


def _bare_feedback(label: LabelRow) -> LabelRow:
    value = orjson.loads(label.value or "null")
    is_rating = not isinstance(value, str | list) or (isinstance(value, str) and _is_word(value))
    return label._replace(note=None, value=label.value if is_rating else f'"{REDACTED}"')


def _bare_run(run: RunRow) -> RunRow:
    """An aggregator is any function of the items, so its result may hold their words."""
    summary = json.loads(run.summary or "{}")
    if not summary.get("aggregates"):
        return run
    summary["aggregates"] = {name: _figures(one) for name, one in summary["aggregates"].items()}
    return run._replace(summary=json.dumps(summary))


def _figures(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _figures(one) for key, one in value.items() if _is_word(key)}
    if isinstance(value, list):
        return list(map(_figures, value))
    return REDACTED if isinstance(value, str) and not _is_word(value) else value


def _is_word(text: str | None) -> bool:
    return not text or (len(text) <= 32 and text.replace("-", "_").isidentifier())
