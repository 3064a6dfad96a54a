"""One trace as a case. What it did is kept apart from what is expected of the next try."""

from dataclasses import replace
from typing import Any

from spanscore.analysis.dataset.choosing import Verdicts
from spanscore.evals.digests import digest
from spanscore.evals.item import Item
from spanscore.evals.result import OUTCOMES
from spanscore.trace.messages import Message
from spanscore.trace.trace import Trace
from spanscore.trace.turn import ANSWER_TOOL

METADATA = (
    *("expected_tools", "messages", "observed_outcome", "observed_output", "observed_tools"),
    *("failures", "trace_id", "session_id"),
)


_UNSCORED = "unscored"


def case_of(trace: Trace, verdicts: Verdicts) -> Item:
    """With nothing expected yet."""
    failures = verdicts.failures
    if trace.error and not failures:
        reason = trace.root.error_message or "The trace ended in an error."
        failures = [{"pack": None, "stage": None, "reason": reason, "span_id": trace.root.span_id}]
    outcomes = (verdicts.outcomes - {"skipped"}) | ({"failed"} if failures else set())
    earlier = _earlier_turns(trace)
    return Item(
        id=trace.trace_id,
        input=trace.input,
        metadata={
            "messages": [*earlier, {"role": "user", "content": trace.input}] if earlier else None,
            "observed_outcome": next((one for one in OUTCOMES if one in outcomes), _UNSCORED),
            "observed_output": trace.output,
            "observed_tools": None
            if trace.tool_calls_gap and not trace.tool_calls
            else _calls(trace),
            "failures": failures or None,
            "trace_id": trace.trace_id,
            "session_id": trace.session_id,
        },
    )


def is_unscored(case: Item) -> bool:
    return bool(case.metadata["observed_outcome"] == _UNSCORED)


def why_no_example(case: Item, trace: Trace) -> str | None:
    """Why what the trace did should not be expected again."""
    if case.metadata["observed_outcome"] == "failed":
        return "It failed, so what it did cannot be expected. Add it with nothing expected."
    if case.metadata["observed_outcome"] == "error":
        return "A scorer erred on it, so it may have failed. Score it again."
    if any(call.error for call in trace.tool_calls):
        return "A tool call failed in it, so another try may rightly go otherwise."
    if trace.output is None and not trace.output_gap:
        return "It gave no answer."
    return trace.output_gap if _calls_gap(trace) else None


def expecting(case: Item, trace: Trace) -> tuple[Item, str | None]:
    """The case, expecting what the trace did, and why any part of that is not known."""
    tools = None if _calls_gap(trace) else _calls(trace)
    if tools and trace.truncated:  # arguments that were cut would match no real call
        tools = [{"name": call["name"]} for call in tools]
    expected = replace(
        case,
        expected_output=None if trace.output_gap else trace.output,
        metadata={**case.metadata, "expected_tools": tools},
    )
    cut = trace.content_gap if trace.truncated else None
    return expected, trace.output_gap or _calls_gap(trace) or cut


def question_of(case: Item) -> str:
    """The same for two cases that ask the same after the same turns, white space aside."""
    messages = case.metadata.get("messages")
    turns = [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []
    said = [*(str(turn.get("content")) for turn in turns[:-1]), case.input or ""]
    return digest("\n".join(" ".join(text.split()) for text in said))


def _calls_gap(trace: Trace) -> str | None:
    unnamed = any(call.name is None for call in trace.tool_calls)
    return trace.tool_calls_gap or ("A tool's name was not captured." if unnamed else None)


def _calls(trace: Trace) -> list[dict[str, Any]]:
    """In the form of `expected_tools`."""
    return [
        {"name": call.name} | ({} if call.arguments is None else {"arguments": call.arguments})
        for call in trace.tool_calls
        if call.name != ANSWER_TOOL  # which `trajectory` counts only if it is expected
    ]


def _earlier_turns(trace: Trace) -> list[dict[str, str]]:
    """What the user and the assistant had said, by the first prompt that shows any of it.

    Only a prompt that ends with this trace's input counts: later ones also hold its own steps.
    """
    for call in trace.llm_calls:
        messages = call.input_messages
        if not (messages and _asks(messages[-1], trace.input or "")):
            continue
        before = [message for message in messages[:-1] if message.role != "system"]
        if any(_asks(message, trace.input or "") for message in before) and call.position:
            continue
        if any(message.role != "user" for message in before):
            spoken = (one for one in before if one.role in ("user", "assistant"))
            # What a framework puts before the user's words, it would put there again.
            prefix = (messages[-1].text or "").partition(trace.input or " ")[0]
            return [
                {"role": one.role, "content": one.text.removeprefix(prefix)}
                for one in spoken
                if one.text
            ]
    return []


def _asks(message: Message, question: str) -> bool:
    return message.role == "user" and question in (message.text or "")
