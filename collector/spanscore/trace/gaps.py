"""Says what the telemetry lacks, why, and which setting would mend it."""

from collections.abc import Collection, Iterable
from typing import Any, Protocol

from spanscore.trace.dialects import capture_setting

GOES_ON = "The last reply asks for a tool, so the turn goes on in another trace."
ROOT_LOST = "The trace's root span has not arrived, so its end is unknown."
PAUSED = "The run paused for input, so the turn goes on in another trace."
ENDS_AT_TOOL = "The run ended at a tool: it waits for approval, or the tool's result is its answer."
UNFINISHED = (GOES_ON, ROOT_LOST, PAUSED, ENDS_AT_TOOL)  # no setting mends these
NOTHING_OF_FAILED_CALL = (
    "The input was not captured, since the library recorded nothing of the model call that failed."
    " Set input.value on a span around the run."
)
_ANY_LIBRARY = "Set input.value and output.value on the agent's span."


class _Sent(Protocol):
    @property
    def attributes(self) -> dict[str, Any]: ...
    @property
    def scope(self) -> dict[str, Any]: ...


def cut(what: str, lengths: Collection[int]) -> str:
    where = f"at {max(lengths):,} characters" if lengths else "short"
    return (
        f"{what} was cut {where}. Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and"
        " OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
    )


def dropped(what: str, events: bool = False) -> str:
    things, limit = ("events", "EVENT") if events else ("attributes", "ATTRIBUTE")
    return (
        f"{what} may be incomplete, since a span had too many {things} and some were dropped."
        f" Raise OTEL_SPAN_{limit}_COUNT_LIMIT."
    )


def not_captured(what: str, spans: Iterable[_Sent]) -> str:
    signs = (sign for span in spans for sign in (str(span.scope.get("name")), *span.attributes))
    return f"{what} was not captured. {capture_setting(signs) or _ANY_LIBRARY}"
