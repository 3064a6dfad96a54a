"""Which traces someone wants to see, as a condition on `internal.traces`."""

import re
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from spanscore.evals.times import read_time
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.views import OF_INTEREST

Outcome = Literal["failed", "error", "passed", "skipped", "unscored"]

_MOST_WORDS = 12
_WORDS = re.compile(r'"([^"]+)"|(\S+)')
_LEADING_WHERE = re.compile(r"^\s*where\b\s*", re.IGNORECASE)
_SEARCHED = "lower(concat_ws(chr(10), input, output, name, trace_id, session_id, user_id))"
_CONDITIONS = {
    "service": "service = $service",
    "environment": "environment = $environment",
    "version": "version = $version",
    "session": "session_id = $session",
    "tool": "trace_id IN (SELECT trace_id FROM tool_calls WHERE name = $tool)",
    "model": "trace_id IN (SELECT trace_id FROM llm_calls WHERE model = $model)",
    "start": "start_time >= $start",
    "end": "start_time < $end",
}
_SCORE = "pack, stage, outcome, reason, scored_ns"


class TraceFilter(BaseModel):
    """A trace has to meet all that is given. It is read from, and written as, an address's query.

    With a `pack` or a `stage`, a trace's outcome is that of those scores alone.
    """

    model_config = ConfigDict(frozen=True, validate_by_name=True)

    q: str | None = None  # words, or phrases in quotation marks
    outcome: Outcome | None = None
    service: str | None = None
    environment: str | None = None
    version: str | None = None
    tool: str | None = None
    model: str | None = None
    pack: str | None = None
    stage: str | None = None
    session: str | None = None
    where: str | None = None
    start: datetime | None = Field(default=None, alias="from")
    end: datetime | None = Field(default=None, alias="to")
    plain: bool | None = None  # also the traces with no agent, model or tool span

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, field: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        if field.field_name == "where":  # perhaps copied from a query
            value = _LEADING_WHERE.sub("", value).rstrip("; \t\r\n")
        if not value.strip():
            return None
        return read_time(value) if field.field_name in ("start", "end") else value

    def query(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def parameters(self) -> dict[str, Any]:
        """For `condition` and `scores`."""
        return self.model_dump() | self._words()

    def condition(self) -> str:
        parts = [] if self.plain else [OF_INTEREST]
        parts += [sql for name, sql in _CONDITIONS.items() if getattr(self, name) is not None]
        parts += [f"contains({_SEARCHED}, lower(${word}))" for word in self._words()]
        scored = f"SELECT trace_id FROM {self.scores()}"
        if self.outcome and not (self.pack or self.stage):
            parts.append("coalesce(verdict, 'unscored') = $outcome")
        elif self.outcome == "unscored":
            parts.append(f"trace_id NOT IN ({scored})")
        elif self.outcome == "failed":  # which nothing outranks, so there is no need to group
            parts.append(f"trace_id IN ({scored} WHERE outcome = 'failed')")
        elif self.outcome:
            parts.append(f"trace_id IN ({scored} GROUP BY 1 HAVING {OVERALL_SQL} = $outcome)")
        elif self.pack or self.stage:
            parts.append(f"trace_id IN ({scored})")
        if self.where:
            parts.append(f"({self.where}\n)")
        return " AND ".join(parts) or "true"

    def scores(self) -> str:
        """SQL for the scores that decide outcomes. A session's count only if they are named."""
        own = (
            f"SELECT first_seen, trace_id, {_SCORE} FROM internal.scores"
            " WHERE newest AND trace_id IS NOT NULL"
        )
        named = " AND ".join(f"{n} = ${n}" for n in ("pack", "stage") if getattr(self, n))
        if not named:
            return f"({own})"
        return f"""({own} AND {named} UNION ALL
            SELECT t.first_seen, t.trace_id, {_SCORE}
            FROM internal.scores s JOIN internal.traces t USING (session_id)
            WHERE newest AND s.trace_id IS NULL AND {named})"""

    def _words(self) -> dict[str, str]:
        found = _WORDS.findall(self.q or "")
        if self.q and len(found) > _MOST_WORDS:  # a passage that was pasted in
            return {"word0": self.q.strip()}
        return {f"word{n}": phrase or word for n, (phrase, word) in enumerate(found)}
