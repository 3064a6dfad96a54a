"""Score AI agents' OpenTelemetry traces. This module is the whole public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanscore.adoption import adopt_trace
    from spanscore.errors import SpanscoreError
    from spanscore.evals.api import evaluate, load_items, load_traces
    from spanscore.evals.config_types import PackFile, bind_scorer
    from spanscore.evals.item import Item
    from spanscore.evals.item_sql import Sql
    from spanscore.evals.judge import Embedder, Judge
    from spanscore.evals.result import Scored
    from spanscore.evals.run import Run
    from spanscore.evals.score import Score
    from spanscore.evals.scorer import aggregator, ingester, scorer
    from spanscore.evals.template import Template
    from spanscore.trace.calls import Document, LlmCall, ToolCall, ToolDefinition
    from spanscore.trace.messages import Message
    from spanscore.trace.queries import Spans
    from spanscore.trace.session import Session
    from spanscore.trace.span import Span
    from spanscore.trace.trace import Trace

# Imported on first use, so that the command line and scoring workers load only what they need.
_HOMES = {
    "Document": "trace.calls",
    "Embedder": "evals.judge",
    "Item": "evals.item",
    "Judge": "evals.judge",
    "LlmCall": "trace.calls",
    "Message": "trace.messages",
    "PackFile": "evals.config_types",
    "Run": "evals.run",
    "Score": "evals.score",
    "Scored": "evals.result",
    "Session": "trace.session",
    "Span": "trace.span",
    "Spans": "trace.queries",
    "SpanscoreError": "errors",
    "Sql": "evals.item_sql",
    "Template": "evals.template",
    "ToolCall": "trace.calls",
    "ToolDefinition": "trace.calls",
    "Trace": "trace.trace",
    "adopt_trace": "adoption",
    "aggregator": "evals.scorer",
    "bind_scorer": "evals.config_types",
    "evaluate": "evals.api",
    "ingester": "evals.scorer",
    "load_items": "evals.api",
    "load_traces": "evals.api",
    "scorer": "evals.scorer",
}

__all__ = [
    "Document",
    "Embedder",
    "Item",
    "Judge",
    "LlmCall",
    "Message",
    "PackFile",
    "Run",
    "Score",
    "Scored",
    "Session",
    "Span",
    "Spans",
    "SpanscoreError",
    "Sql",
    "Template",
    "ToolCall",
    "ToolDefinition",
    "Trace",
    "adopt_trace",
    "aggregator",
    "bind_scorer",
    "evaluate",
    "ingester",
    "load_items",
    "load_traces",
    "scorer",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spanscore' has no attribute {name!r}")
    return getattr(import_module(f"spanscore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
