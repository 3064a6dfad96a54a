"""Runs of an agent, written as briefly as a test can bear."""

import json

from spanscore import Session
from spanscore.evals.item import item_of_session
from tests.evals.support import agent, failing, item_of, llm, tool, trace_of
from tests.support import span


def reply(number, *calls, text=None, offers=None, finish=None, hears=None, **fields):
    """A model call that asks for `(name, arguments)` pairs, having been offered name: schema."""
    parts = [
        {"type": "tool_call", "id": f"c{number}-{n}", "name": name, "arguments": arguments}
        for n, (name, arguments) in enumerate(calls)
    ]
    parts += [] if text is None else [{"type": "text", "content": text}]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
    }
    if finish:
        attributes["gen_ai.response.finish_reasons"] = [finish]
    if hears:
        said = [{"role": role, "parts": [{"type": "text", "content": t}]} for role, t in hears]
        attributes["gen_ai.input.messages"] = json.dumps(said)
    if offers is not None:
        tools = [{"type": "function", "name": n, "parameters": s} for n, s in offers.items()]
        attributes["gen_ai.tool.definitions"] = json.dumps(tools)
    return span(number, fields.pop("parent", 1), attributes, start=number * 10, **fields)


def unread_reply(number):
    """A model call that asked for tools, with its content not captured."""
    return llm(number, attributes={"gen_ai.response.finish_reasons": ["tool_calls"]})


def tools(script):
    """Spans from 2 on. `a1` has the argument n = 1, `a` none captured, and `a1!` fails."""
    words = [(word.rstrip("!"), word.endswith("!")) for word in script.split()]
    return [
        tool(n, word[0], {"n": int(word[1:])} if word[1:] else None, **(failing() if fails else {}))
        for n, (word, fails) in enumerate(words, 2)
    ]


def calling(script):
    return item_of(agent(), *tools(script))


def asking(script):
    """Replies from span 2 on, with no tool spans. `ab c` asks for a and b, and then for c."""
    replies = [[(name, {}) for name in word] for word in script.split()]
    return item_of(agent(), *(reply(n, *calls) for n, calls in enumerate(replies, 2)))


def session_of(*turns):
    """Each turn is a list of spans, and is moved to a trace of its own a minute after the last."""
    traces = []
    for number, spans in enumerate(turns, 1):
        later = number * 60 * 10**9
        moved = (
            s._replace(
                trace_id=f"{number:032x}", start_ns=s.start_ns + later, end_ns=s.end_ns + later
            )
            for s in spans
        )
        traces.append(trace_of(*moved))
    return item_of_session(Session("chat", traces))
