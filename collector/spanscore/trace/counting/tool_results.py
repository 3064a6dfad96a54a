"""Where no span holds a tool's result, it is the message that a later model call was sent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from spanscore.trace.calls import LlmCall, ToolCall
from spanscore.trace.dialects import withheld
from spanscore.trace.messages import Message

_READS_AS_ERROR = re.compile(
    r"\s*(?:[\w.]*(?:error|exception):|error (?:executing|calling|invoking|running)\b"
    r"|(?-i:(?:[\w.]+Error|[\w.]*Exception)\()|failed to "
    r"|(?:tool (?:\S+ )?)?(?:failed|failure|error):(?!\s*\d+\s*(?:[,;|\n]|passed|$))"  # no tally
    r"|an error occurred|traceback \("
    r"""|\{\s*["']error["']\s*:\s*(?:["'][^"']|\{\s*["']|true))""",
    re.IGNORECASE,
)


def add_results_from_history(
    calls_with_ids: Iterable[tuple[str | None, ToolCall]], llm_calls: Sequence[LlmCall]
) -> None:
    lacking: defaultdict[LlmCall | None, list[tuple[str | None, ToolCall]]] = defaultdict(list)
    for call_id, call in calls_with_ids:
        if call.result is None and not call.error:
            lacking[call.requested_by].append((call_id, call))
    by_id: dict[str | None, ToolCall] = {}
    just_asked: list[tuple[str | None, ToolCall]] = []
    for llm_call in llm_calls if lacking else ():
        if by_id or just_asked:
            history = llm_call.input_messages
            for message in reversed(history):
                if message.tool_call_id and message.tool_call_id in by_id:
                    _add_result(by_id.pop(message.tool_call_id), message)
            _add_by_position(just_asked, history)
        just_asked = lacking.get(llm_call, [])
        by_id.update((call_id, call) for call_id, call in just_asked if call_id)


def _add_by_position(asked: list[tuple[str | None, ToolCall]], history: list[Message]) -> None:
    """Without ids, the results are the last messages. Some give the tool's name as the role."""
    roles = {"tool", *(call.name for _, call in asked)}
    start = len(history)
    while start and history[start - 1].role in roles:
        start -= 1
    if len(history) - start == len(asked):
        for (call_id, call), message in zip(asked, history[start:], strict=True):
            if not (call_id and message.tool_call_id):
                _add_result(call, message)


def _add_result(call: ToolCall, message: Message) -> None:
    call.result = None if message.text in (withheld.FAILURE, withheld.SUCCESS) else message.text
    if message.error:
        call.error = True
    elif call.error is None and message.text is not None:
        call.error = tells_of_error(message)


def tells_of_error(result: Message) -> bool:
    return result.error or bool(_READS_AS_ERROR.match(result.text or ""))
