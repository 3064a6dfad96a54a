"""Whether the model kept to the tools that it was offered, and to their schemas."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spanscore import Item, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.expected_calls import or_empty
from spanscore_scorers.values import is_redacted
from spanscore_scorers.wording import and_others, counted, quoted, shortened, shown

if TYPE_CHECKING:
    from spanscore import ToolCall

_NOT_LISTED = "The telemetry does not list all the tools that the model was offered."
_NO_SCHEMAS = "The telemetry holds no schema for the tools that were called."


@scorer(fast=True)
def known_tools(item: Item, *, tools: tuple[str, ...] = ()) -> Score:
    """Each call names a tool that its model request offered, or one of `tools`.

    Calls that no model asked for are left out, unless `tools` is set. A request that lists no
    tools, or that lost attributes, cannot show that a tool was never offered.
    """
    calls = [call for call in scope.tool_calls(item) if call.requested_by or tools]
    if not calls:
        return Score.skip(_NOT_LISTED if scope.tool_calls(item) else scope.why_no_calls(item))
    unknown, doubt = [], scope.calls_gap(item)
    if not tools and all(c.requested_by and c.requested_by.tools is None for c in calls):
        return Score.skip(doubt or _NOT_LISTED)
    for call in calls:
        offered = _offered(call)
        if call.name in tools or call.name in (offered or ()):
            continue
        is_whole = (
            offered is not None and call.requested_by and not call.requested_by.span.truncated
        )
        if call.name and (is_whole or tools):
            unknown.append(call)
        else:
            doubt = doubt or _NOT_LISTED
    if unknown:
        first = unknown[0]
        choices = shortened(quoted(*dict.fromkeys([*(_offered(first) or ()), *tools])), 300)
        reason = (
            f"{quoted(first.name)} was called{and_others(len(unknown) - 1, 'unknown tool')}, "
            + (f"but the tools on offer were {choices}." if choices else "with no tools on offer.")
        )
        return Score(False, reason=reason, blame=(first.requested_by or first).span)
    if doubt:
        return Score.skip(doubt)
    return Score(True, reason=f"{counted(len(calls), 'call')} named only tools on offer.")


def _offered(call: ToolCall) -> list[str] | None:
    listed = call.requested_by.tools if call.requested_by else None
    return None if listed is None else [tool.name for tool in listed]


@scorer(fast=True)
def valid_tool_arguments(item: Item) -> Score:
    """Each call's arguments fit the JSON Schema that the trace holds for its tool.

    Calls to tools with no schema are left out. It skips if that is all of them, or if arguments
    were not captured or a schema cannot be used and no other call is wrong.
    """
    if not (calls := scope.tool_calls(item)):
        return Score.skip(scope.why_no_calls(item))
    described = [(c, tool.parameters) for c in calls if (tool := c.definition) and tool.parameters]
    if not described:
        hidden = calls[0].arguments is None and item.trace and item.trace.content_gap
        return Score.skip(f"{_NO_SCHEMAS} {hidden}" if hidden else _NO_SCHEMAS)
    from spanscore_scorers import schemas

    faults, doubt = [], scope.calls_gap(item)
    for call, schema in described:
        arguments = or_empty(call.arguments)
        if call.arguments is None or not (isinstance(arguments, dict) or _is_as_written(call)):
            doubt = doubt or f"The arguments of {quoted(call.name)} were not captured whole."
        elif isinstance(arguments, str):
            faults.append((call, f"they are not a JSON object: {shown(arguments)}"))
        else:
            try:
                problem = schemas.violation(schema, arguments)
                if problem and is_redacted(arguments):
                    doubt = doubt or f"The arguments of {quoted(call.name)} were redacted."
                elif problem:
                    faults.append((call, problem))
            except schemas.Unusable as why:
                doubt = doubt or f"The schema of {quoted(call.name)} cannot be used: {why}."
    if faults:
        (call, problem), more = faults[0], and_others(len(faults) - 1, "call")
        reason = f"The arguments of {quoted(call.name)}{more} are not valid: {problem}."
        return Score(False, reason=reason, blame=call.span)
    if doubt:
        return Score.skip(doubt)
    reason = f"The arguments of {counted(len(described), 'call')} are valid"
    rest = len(calls) - len(described)
    return Score(True, reason=f"{reason}; {rest:,} had no schema." if rest else f"{reason}.")


def _is_as_written(call: ToolCall) -> bool:
    """A tool's span may hold a lone argument without its name, and any span a value cut short."""
    reply = call.requested_by
    if reply is None or (reply.span.truncated and reply.finish_reason != "length"):
        return False
    requests = (request for message in reply.output_messages for request in message.tool_calls)
    return any(request.arguments == call.arguments for request in requests)
