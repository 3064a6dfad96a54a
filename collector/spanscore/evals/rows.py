"""Traces, items and results as the rows that the store keeps."""

import json
import time
from collections.abc import Iterable
from typing import Any, Protocol

import orjson

from spanscore.evals.item import Item
from spanscore.evals.manifest import Manifest
from spanscore.evals.packs import Pack, Stage, judges
from spanscore.evals.result import Result
from spanscore.evals.usage import effort
from spanscore.evals.wording import storable
from spanscore.llm.calls import Call, Reply
from spanscore.store.api import Changes
from spanscore.store.rows import (
    EvalCallRow,
    ItemRow,
    LlmCallRow,
    RunRow,
    ScoreRow,
    ToolCallRow,
    TraceRow,
)
from spanscore.trace.trace import EXTRACTOR_VERSION, Trace
from spanscore.trace.values import text


class Named(Protocol):
    """What a score says of its pack."""

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> str: ...


def extraction(traces: Iterable[Trace]) -> Changes:
    changes = Changes()
    for trace in traces:
        changes.traces.append(trace_row(trace))
        changes.tool_calls += tool_call_rows(trace)
        changes.llm_calls += llm_call_rows(trace)
    return changes


def trace_row(trace: Trace) -> TraceRow:
    return TraceRow(
        trace_id=trace.trace_id,
        root_span_id=trace.root.span_id,
        service=trace.service,
        environment=trace.environment,
        version=trace.version,
        name=trace.name,
        start_ns=trace.start_ns,
        duration_ms=trace.duration_ms,
        span_count=len(trace.spans),
        agent_span_count=len(trace.steps),
        input=trace.input,
        output=trace.output,
        session_id=trace.session_id,
        user_id=trace.user_id,
        llm_call_count=len(trace.llm_calls),
        answered=not all(call.error for call in trace.llm_calls),
        tool_call_count=len(trace.tool_calls),
        input_tokens=trace.input_tokens,
        output_tokens=trace.output_tokens,
        cost_usd=trace.cost_usd,
        error=trace.error,
        complete=trace.complete,
        truncated=trace.truncated,
        content_gap=trace.content_gap,
        extractor_version=EXTRACTOR_VERSION,
    )


def tool_call_rows(trace: Trace) -> list[ToolCallRow]:
    return [
        ToolCallRow(
            trace_id=trace.trace_id,
            span_id=call.span_id,
            position=call.position,
            name=call.name,
            arguments=call.arguments_json,
            result=call.result,
            error=call.error,
            duration_ms=call.duration_ms,
        )
        for call in trace.tool_calls
    ]


def llm_call_rows(trace: Trace) -> list[LlmCallRow]:
    return [
        LlmCallRow(
            trace_id=trace.trace_id,
            span_id=call.span_id,
            position=call.position,
            model=call.model,
            provider=call.provider,
            input_tokens=call.input_tokens,
            output_tokens=call.output_tokens,
            cache_read_tokens=call.cache_read_tokens,
            cache_write_tokens=call.cache_write_tokens,
            cost_usd=call.cost_usd,
            finish_reason=call.finish_reason,
            error=call.error,
            duration_ms=call.duration_ms,
        )
        for call in trace.llm_calls
    ]


def run_row(run_id: str, pack: Pack, manifest: Manifest, *, live: bool, source: str) -> RunRow:
    return RunRow(
        run_id,
        pack.name,
        pack.version,
        live,
        pack.fingerprint,
        pack.text,
        source,
        time.time_ns(),
        manifest=manifest.model_dump_json(),
        tasks=json_text([task.model_dump(exclude_none=True) for task in pack.tasks]),
        judges=json_text([_judge(one) for one in pack.stages if one.scorer.name == judges.SCORER]),
    )


def _judge(stage: Stage) -> dict[str, Any]:
    """As a pack would list it, but with no address or key."""
    settings = {"model", "temperature", "max_tokens", "seed"}
    model = stage.judge.model_dump(include=settings, exclude_none=True) if stage.judge else {}
    return {"name": stage.name, **model, **{k: stage.arguments[k] for k in ("prompt", "repeats")}}


def item_row(run_id: str, item: Item) -> ItemRow:
    took = effort(item)
    return ItemRow(
        run_id,
        item.id,
        item.repeat,
        item.trace.trace_id if item.trace else None,
        _session_of(item),
        _whole(item.input),
        _whole(item.output),
        _whole(item.expected_output),
        json_text(dict(item.metadata)),
        *took._replace(prompt=_whole(took.prompt)),
    )


def _session_of(item: Item) -> str | None:
    """A target's own session ids say nothing of which rows of a dataset belong together."""
    whole = None if item.target_call else item.session or item.trace
    if whole and whole.session_id:
        return whole.session_id
    return _whole(text(item.metadata.get("session_id"))) or None


def score_rows(run_id: str, pack: Named, item: Item, results: Iterable[Result]) -> list[ScoreRow]:
    now = time.time_ns()
    trace_id = item.trace.trace_id if item.trace else None
    session_id = whole.session_id if (whole := item.session or item.trace) else None
    return [
        ScoreRow(
            run_id=run_id,
            pack=pack.name,
            pack_version=pack.version,
            stage=result.stage,
            item_id=item.id,
            repeat=item.repeat,
            trace_id=trace_id,
            span_id=result.span_id,
            session_id=session_id,
            outcome=result.outcome,
            score=result.score,
            label=result.label,
            reason=result.reason,
            blamed_span_id=result.blamed_span_id,
            skipped_for=result.skipped_for,
            details=None if result.details is None else json_text(result.details),
            scored_ns=now + position * 1000,  # so that time order is stage order
        )
        for position, result in enumerate(results)
    ]


def eval_call_row(call: Call) -> EvalCallRow:
    reply = call.reply or Reply("")
    return EvalCallRow(
        *call.purpose,
        model=call.model,
        reported_model=reply.model,
        endpoint=call.endpoint,
        messages=json_text(call.messages),
        settings=json_text(call.settings),
        reply=_whole(reply.text) if call.reply else None,
        finish_reason=reply.finish_reason,
        error=_whole(call.error),
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost_usd=call.cost_usd,
        latency_ms=call.latency_ms,
        cached=call.cached,
        cache_key=call.key,
        started_ns=call.started_ns,
    )


def _whole(said: str | None) -> str | None:
    return said and storable(said)


def json_text(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # an integer past 64 bits, half a character, or very deep nesting
        return json.dumps(value, separators=(",", ":"), default=str)
