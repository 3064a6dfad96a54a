"""One file for each convention that instrumentation libraries follow.

One span can mix conventions, so no span is ever assigned to a dialect. Each field is looked for
in every dialect, in the order of `_DIALECTS`, until one has a usable value.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from spanscore.trace.dialects import (
    claude_code,
    genai,
    genai_events,
    google_adk,
    haystack,
    langchain,
    langfuse,
    langsmith,
    lite_llm,
    mastra,
    mlflow,
    openinference,
    openlit,
    provider_bodies,
    pydantic_ai,
    spring_ai,
    strands,
    traceloop,
    vercel,
    withheld,
)
from spanscore.trace.dialects.fields import Dialect
from spanscore.trace.dialects.plan import Planner

# A library comes before the convention that it bends. Langfuse comes late, since its downloads
# add its own reading of a span to what the span said.
_DIALECTS: list[Dialect] = [
    module.DIALECT
    for module in (
        withheld,
        *(openinference, vercel, langsmith, mlflow, google_adk, spring_ai, genai, genai_events),
        *(lite_llm, traceloop, pydantic_ai, strands, claude_code, haystack, mastra, openlit),
        *(langfuse, langchain, provider_bodies),
    )
]

PLANNER = Planner(_DIALECTS)
_NAMES = {name: kind for dialect in _DIALECTS for name, kind in dialect.names.items()}
_KINDS = [rule for dialect in _DIALECTS for rule in dialect.kinds.items()]
# A tool's or an agent's span often names a model too, so its marks count for more.
_MARKS = sorted(
    (mark for dialect in _DIALECTS for mark in dialect.marks.items()),
    key=lambda mark: ("TOOL", "AGENT", "LLM", "CHAIN").index(mark[1]),
)
KIND_KEYS = frozenset(key for key, _ in _KINDS)  # the attributes that declare a kind
_SETTINGS = [setting for dialect in _DIALECTS for setting in dialect.settings.items()]


def kind_of(name: str, attributes: Mapping[str, Any]) -> str | None:
    """What part a span plays in an agent's run, or None for a plain span."""
    if name in _NAMES:
        return _NAMES[name]
    for key, kind_for in _KINDS:
        if key in attributes and isinstance(word := attributes[key], str) and (k := kind_for(word)):
            return k
    for key, kind in _MARKS:
        if key in attributes:
            return kind
    # An agent's name is often copied to every span below it, so it counts for least.
    return "AGENT" if "gen_ai.agent.name" in attributes else None


def capture_setting(signs: Iterable[str]) -> str | None:
    """How to turn content on, in the library that a scope's name or an attribute's key betrays."""
    signs = list(signs)
    for prefix, setting in _SETTINGS:
        if any(sign.startswith(prefix) for sign in signs):
            return setting
    return genai.SETTING if any(sign.startswith("gen_ai.") for sign in signs) else None
