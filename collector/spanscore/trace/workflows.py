"""How a run of the OpenAI Agents SDK ended. Its root has no output, and never fails."""

from spanscore.trace.span import Span
from spanscore.trace.tree import Tree

_TOOLS = frozenset({"TOOL"})


def is_in_workflow(span: Span) -> bool:
    return "openai_agents" in str(span.scope.get("name"))


def workflow_failed(tree: Tree) -> bool:
    """The error is on its last agent, turn or model call. Those in a tool only fail that tool."""
    if not is_in_workflow(tree.root):
        return False
    in_tools = tree.enclosing(_TOOLS)
    last = {span.kind: span for span in tree.spans if span not in in_tools}
    return any(last[kind].failed for kind in ("AGENT", "CHAIN", "LLM") if kind in last)
