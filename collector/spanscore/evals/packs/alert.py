"""An alert rule, as a pack writes it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from spanscore.evals.durations import in_seconds
from spanscore.evals.packs.keys import VARIABLE
from spanscore.evals.packs.section import Fraction, Section, Text
from spanscore.stats.drift import LEARN, ONE_IN

LIMITS = ("min_pass_rate", "min_mean", "max_error_rate", "max_p95_seconds", "max_cost_usd")
DELIVERY = frozenset({"webhook", "format"})

_LONGEST_WINDOW = 31 * 86_400
_KEYS = {
    "drift": {"by", "stage", "one_in", "learn", "baseline", "per"},
    "threshold": {"by", "stage", "window", "min_traces", *LIMITS},
    "silence": {"by", "window"},
    "stalled": {"window"},
    "sql": {"by", "sql"},
}
_ADDRESS = re.compile(rf"{VARIABLE.pattern}|https?://[^/\s]")
_IS_A_QUERY = re.compile(r"(?:\s|--[^\n]*\n)*(?:select|from|with)\b", re.IGNORECASE)


class Alert(Section):
    name: Text
    type: Literal["drift", "threshold", "silence", "stalled", "sql"]
    by: list[Literal["service", "environment"]] = []
    stage: Text | None = None
    one_in: Annotated[float, Field(ge=100, le=1e12)] = ONE_IN
    learn: Annotated[int, Field(ge=30)] = LEARN
    baseline: Annotated[float, Field(ge=0, lt=1)] | None = None
    per: Literal["session", "trace"] = "session"
    window: Text = "15m"
    min_traces: PositiveInt = 20
    min_pass_rate: Fraction | None = None
    min_mean: float | None = None
    max_error_rate: Fraction | None = None
    max_p95_seconds: NonNegativeFloat | None = None
    max_cost_usd: NonNegativeFloat | None = None
    sql: Text | None = None
    webhook: Annotated[Text | None, Field(repr=False)] = None
    format: Literal["generic", "slack"] = "generic"

    @field_validator("window")
    @classmethod
    def _is_a_duration(cls, window: str) -> str:
        if not 1 <= in_seconds(window) <= _LONGEST_WINDOW:
            raise ValueError("give a length from 1s to 31d")
        return window

    @field_validator("webhook", mode="before")  # or a list's or a mapping's fault would quote it
    @classmethod
    def _is_an_address(cls, address: Any) -> Any:
        if address and not (isinstance(address, str) and _ADDRESS.match(address.strip())):
            raise ValueError("give one address that starts with https://, or ${VARIABLE}")
        return address

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if others := self.model_fields_set - _KEYS[self.type] - DELIVERY - {"name", "type"}:
            raise ValueError(f"the type {self.type} takes no {', '.join(sorted(others))}")
        wanted = {"drift": ["stage"], "threshold": LIMITS, "sql": ["sql"]}.get(self.type, [])
        if wanted and all(getattr(self, key) is None for key in wanted):
            raise ValueError(f"the type {self.type} needs {' or '.join(wanted)}")
        return self

    @property
    def seconds(self) -> float:
        return in_seconds(self.window)

    @property
    def limits(self) -> dict[str, Any]:
        return self.model_dump(include=set(LIMITS), exclude_none=True)

    @property
    def uses_now(self) -> bool:
        return "$now" in self.query

    @property
    def query(self) -> str:
        text = (self.sql or "").rstrip("; \n")
        return text if _IS_A_QUERY.match(text) else f"SELECT ({text}\n)"
