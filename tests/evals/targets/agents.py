"""Agents on the real SDK, and packs and cases for them."""

import json
import socket
import sys
from textwrap import dedent

from spanscore import Item, evaluate

# `work` calls the tools that its input names, and costs 21 cents at list prices.
WORK = """
import asyncio, json, os, sys, threading, time
from opentelemetry import trace

KIND = "openinference.span.kind"
tracer = trace.get_tracer("agent")

def step(name, kind, tracer=tracer, **attributes):
    return tracer.start_as_current_span(name, attributes={KIND: kind, **attributes})

def tools(text, tracer=tracer):
    for name in text.split():
        with step(name, "TOOL", tracer, **{"tool.name": name}):
            pass

def work(text, tracer=tracer, between=lambda: None):
    said = {"input.value": text, "output.value": f"did {text}"}
    counts = {"llm.token_count.prompt": 1_000_000, "llm.token_count.completion": 100_000}
    with step("agent", "AGENT", tracer, **said):
        tools(text, tracer)
        between()
        with step("chat", "LLM", tracer, **said, **counts, **{"llm.model_name": "gpt-4o-mini"}):
            pass
    return f"did {text}"
"""

FUNCTION = {"function": "agent.py:answer"}
COMMAND = {"command": [sys.executable, "agent.py"]}
STAGES = [{"name": "tools", "scorer": "trajectory"}, {"name": "says", "scorer": "exact_match"}]


def write(folder, target, code="", stages=STAGES, *, prelude=WORK, **keys):
    (folder / "agent.py").write_text(prelude + dedent(code))
    pack = {"name": "test", "target": target, "pipeline": stages, **keys}
    (folder / "pack.yaml").write_text(json.dumps(pack))
    return folder / "pack.yaml"


def cases(*inputs):
    return [
        Item(id=text, input=text, expected_output=f"did {text}", metadata=expecting(text))
        for text in inputs
    ]


def expecting(text):
    return {"expected_tools": text.split()}


def write_cases(folder, *inputs):
    rows = [{"input": text, "expected_output": f"did {text}", **expecting(text)} for text in inputs]
    (folder / "cases.json").write_text(json.dumps(rows))
    return folder / "cases.json"


def outcomes(run):
    return [[result.outcome for result in results] for _, results in run.scored]


def all_pass(pack, *inputs, **options):
    run = evaluate(pack, cases(*inputs), **options)
    assert outcomes(run) == [["passed", "passed"]] * len(inputs), run.results
    assert all(item.trace.complete for item, _ in run.scored)
    return [item for item, _ in run.scored]


def errors(pack, *inputs):
    """Why each item has an error in every stage."""
    run = evaluate(pack, cases(*inputs))
    assert outcomes(run) == [["error", "error"]] * len(inputs), run.results
    return [results[0].reason for _, results in run.scored]


def lack(pack, text="look"):
    """Why the stage that needs spans has an error, though the other one passes."""
    run = evaluate(pack, cases(text))
    assert outcomes(run) == [["error", "passed"]], run.results
    return run.results[text][0].reason


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
