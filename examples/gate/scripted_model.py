"""A stand-in for a model, so that the example needs no key. It obeys the rules in its prompt."""

import re
from typing import Any, NamedTuple

# The words by which it knows what a customer wants, and the tool that would do that.
WISHES = {
    "hand_over": r"person|human|manager",
    "refund": r"refund|money back",
    "lookup_order": r"\bA-\d+",
    "check_stock": r"stock|do you have",
}
ANSWERS = {
    "hand_over": "I have passed you on to our team, with the ticket {ticket}.",
    "refund": "I have refunded order {order_id}.",
    "lookup_order": "Order {order_id} is {status}.",
    "check_stock": "We have {count} of the {product} in stock.",
}


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, str]


def reply(prompt: str, question: str, results: list[dict[str, Any]]) -> ToolCall | str:
    """The next tool to call, given the results of those so far, or else the answer."""
    plan = _plan(prompt, question)
    if len(results) < len(plan):
        return _call(plan[len(results)], question)
    if not plan:
        return "I can help with orders, refunds and what is in stock."
    return ANSWERS[plan[-1]].format(**results[-1])


def _plan(prompt: str, question: str) -> list[str]:
    for tool, words in WISHES.items():
        if re.search(words, question, re.IGNORECASE) and f", call {tool}" in prompt:
            return [*re.findall(rf"call (\w+) before you call {tool}", prompt), tool]
    return []


def _call(tool: str, question: str) -> ToolCall:
    if tool == "hand_over":
        return ToolCall(tool, {"message": question})
    key, pattern = (
        ("product", "tent|stove|lamp") if tool == "check_stock" else ("order_id", r"A-\d+")
    )
    found = re.search(pattern, question)
    return ToolCall(tool, {key: found[0] if found else "unknown"})
