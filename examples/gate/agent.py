"""A shop's support agent, traced by OpenTelemetry's GenAI conventions. Its tools are stubs.

A pack can call `answer` as a function, or run this file as a command.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import scripted_model
from opentelemetry import trace

import spanscore

Message = dict[str, Any]

MODEL = "gpt-4o-mini"  # never called: the stand-in's tokens are only priced as this model's
STOCK = {"tent": 4, "stove": 0, "lamp": 17}
TOOLS: dict[str, Callable[..., dict[str, Any]]] = {
    "lookup_order": lambda order_id: {"order_id": order_id, "status": "on its way"},
    "refund": lambda order_id: {"order_id": order_id, "refunded": True},
    "check_stock": lambda product: {"product": product, "count": STOCK.get(product, 0)},
    "hand_over": lambda message: {"ticket": "T-1"},
}

tracer = trace.get_tracer("support-agent")


def answer(question: str, prompt: str) -> str:
    messages = [message("user", type="text", content=question)]
    results: list[dict[str, Any]] = []
    with tracer.start_as_current_span("invoke_agent support") as span:
        span.set_attribute("gen_ai.operation.name", "invoke_agent")
        span.set_attribute("gen_ai.input.messages", json.dumps(messages))
        while not isinstance(move := chat(prompt, messages, results), str):
            call_id = f"call_{len(results)}"
            results.append(execute(move, call_id))
            response = message("tool", type="tool_call_response", id=call_id, response=results[-1])
            messages.append(response)
        span.set_attribute("gen_ai.output.messages", json.dumps(messages[-1:]))
        return move


def chat(
    prompt: str, messages: list[Message], results: list[dict[str, Any]]
) -> scripted_model.ToolCall | str:
    """Ask the model, and add its reply to the messages."""
    with tracer.start_as_current_span(f"chat {MODEL}") as span:
        move = scripted_model.reply(prompt, messages[0]["parts"][0]["content"], results)
        if isinstance(move, str):
            reply = message("assistant", type="text", content=move)
        else:
            call_id = f"call_{len(results)}"
            reply = message("assistant", type="tool_call", id=call_id, **move._asdict())
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": MODEL,
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": prompt}]),
                "gen_ai.input.messages": json.dumps(messages),
                "gen_ai.output.messages": json.dumps([reply]),
                "gen_ai.usage.input_tokens": len(prompt + json.dumps(messages)) // 4,
                "gen_ai.usage.output_tokens": len(json.dumps(reply)) // 4,
            }
        )
    messages.append(reply)
    return move


def execute(call: scripted_model.ToolCall, call_id: str) -> dict[str, Any]:
    with tracer.start_as_current_span(f"execute_tool {call.name}") as span:
        result = TOOLS[call.name](**call.arguments)
        span.set_attributes(
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call.name,
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": json.dumps(call.arguments),
                "gen_ai.tool.call.result": json.dumps(result),
            }
        )
        return result


def message(role: str, **part: Any) -> Message:
    return {"role": role, "parts": [part]}


if __name__ == "__main__":
    spanscore.adopt_trace()
    own_prompt = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")
    print(answer(sys.stdin.read(), os.environ.get("SPANSCORE_PROMPT", own_prompt)))
