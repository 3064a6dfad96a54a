"""The derived rows that the store is handed. Times are nanoseconds since the Unix epoch."""

from typing import NamedTuple


class TraceRow(NamedTuple):
    trace_id: str
    root_span_id: str
    service: str | None
    environment: str | None
    version: str | None
    name: str
    start_ns: int
    duration_ms: float | None
    span_count: int
    agent_span_count: int  # spans with a kind; 0 for a trace of plain spans alone
    input: str | None
    output: str | None
    session_id: str | None
    user_id: str | None
    llm_call_count: int
    answered: bool  # a model call succeeded, so an unknown total is not merely an empty one
    tool_call_count: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    error: bool
    complete: bool
    truncated: bool
    content_gap: str | None
    extractor_version: int


class ToolCallRow(NamedTuple):
    trace_id: str
    span_id: str
    position: int
    name: str | None
    arguments: str | None  # JSON
    result: str | None
    error: bool | None
    duration_ms: float | None


class LlmCallRow(NamedTuple):
    trace_id: str
    span_id: str
    position: int
    model: str | None
    provider: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cost_usd: float | None
    finish_reason: str | None
    error: bool
    duration_ms: float | None


class RunRow(NamedTuple):
    run_id: str
    pack: str
    pack_version: str
    live: bool
    pack_fingerprint: str
    pack_text: str
    source: str | None  # what was scored, in words
    started_ns: int
    finished_ns: int | None = None
    summary: str | None = None  # JSON, as `run --json` prints it
    request: str | None = None  # JSON: what it was asked to do, if that can be done again
    manifest: str | None = None  # JSON
    campaign_id: str | None = None
    variant: str | None = None  # JSON: the label on each axis of a matrix
    rerun_of: str | None = None  # the run whose newly broken items this one tried again
    tasks: str | None = None  # JSON
    judges: str | None = None  # JSON, with their prompts, which may have been in other files


class CampaignRow(NamedTuple):
    campaign_id: str
    pack: str
    started_ns: int
    finished_ns: int | None
    request: str | None  # JSON
    cells: str  # JSON


class SavedRow(NamedTuple):
    kind: str
    key: str
    value: str | None  # JSON; None deletes it
    saved_ns: int


class ItemRow(NamedTuple):
    run_id: str
    item_id: str
    repeat: int
    trace_id: str | None
    session_id: str | None
    input: str | None
    output: str | None
    expected_output: str | None
    metadata: str  # JSON
    prompt: str | None
    prompt_source: str | None
    duration_ms: float | None
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None


class ScoreRow(NamedTuple):
    run_id: str
    pack: str
    pack_version: str
    stage: str
    item_id: str
    repeat: int
    trace_id: str | None
    span_id: str | None
    session_id: str | None
    outcome: str  # passed, failed, skipped or error
    score: float | None
    label: str | None
    reason: str | None
    blamed_span_id: str | None
    skipped_for: str | None  # evidence, optional, run_if, sample, on_fail or cap
    details: str | None  # JSON
    scored_ns: int


class LabelRow(NamedTuple):
    """One for each subject, task, rater, source and queue."""

    subject: str
    item_id: str
    trace_id: str | None
    session_id: str | None
    task: str
    rater: str
    source: str
    value: str | None  # JSON; None deletes the label
    passed: bool | None
    note: str | None
    chosen_by: str
    queue: str  # empty outside any
    run_id: str | None
    condition: str | None
    stratum: str | None
    stratum_size: int | None
    drawn_until_ns: int | None
    labelled_ns: int


class AlertRow(NamedTuple):
    alert_id: str
    pack: str
    name: str
    type: str
    service: str | None
    environment: str | None
    message: str
    details: str  # JSON
    since_ns: int
    fired_ns: int
    resolved_ns: int | None = None
    resolution: str | None = None


class CountedRow(NamedTuple):
    digest: int  # of a rule, and a trace or a session
    time_ns: int  # when that was scored


class EvalCallRow(NamedTuple):
    run_id: str
    stage: str
    item_id: str
    trace_id: str | None
    span_id: str | None
    repeat: int
    model: str
    reported_model: str | None
    endpoint: str
    messages: str | None  # JSON
    settings: str  # JSON
    reply: str | None
    finish_reason: str | None
    error: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float
    cached: bool
    cache_key: str
    started_ns: int
