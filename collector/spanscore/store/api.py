"""What the rest of spanscore asks of a store, wherever the store is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

import orjson

from spanscore.errors import StoreError
from spanscore.store.location import Lake
from spanscore.store.rows import (
    AlertRow,
    CampaignRow,
    CountedRow,
    EvalCallRow,
    ItemRow,
    LabelRow,
    LlmCallRow,
    RunRow,
    SavedRow,
    ScoreRow,
    ToolCallRow,
    TraceRow,
)
from spanscore.trace.records import Batch

if TYPE_CHECKING:
    import pyarrow as pa

# The queue that every arrival joins. Slow stages follow it, each in a lane of its own.
MAIN_LANE = ""


class OutOfReach(StoreError):
    """A lake's storage does not answer, whatever it is asked."""


class StoredTrace(NamedTuple):
    trace_id: str
    revision: int  # changes whenever the trace does; 0 if the store does not have it
    records: Batch


class Superseded(NamedTuple):
    """The rows that new ones take the place of: a run's items, and some of its stages or all."""

    run_id: str
    items: bool = True
    stages: list[str] | None = None


class FollowUp(NamedTuple):
    lane: str
    trace_id: str


class NewKind(NamedTuple):
    trace_id: str
    span_id: str
    kind: str | None


@dataclass
class Changes:
    """Rows to save together, or not at all."""

    # Traces for the store to keep if it does not have them yet. They are not queued for scoring.
    adopt: Batch = field(default_factory=Batch)
    # The revision that each trace was read at. The rows of one that has changed since are dropped
    # if they were to supersede others, and otherwise kept, but not as its newest.
    revisions: dict[str, int] = field(default_factory=dict)
    # These replace a trace's extraction, if the trace is in `revisions` or is being adopted.
    traces: list[TraceRow] = field(default_factory=list)
    tool_calls: list[ToolCallRow] = field(default_factory=list)
    llm_calls: list[LlmCallRow] = field(default_factory=list)
    kinds: list[NewKind] = field(default_factory=list)
    runs: list[RunRow] = field(default_factory=list)
    campaigns: list[CampaignRow] = field(default_factory=list)  # each in place of any of its id
    saved: list[SavedRow] = field(default_factory=list)  # likewise, by kind and key
    labels: list[LabelRow] = field(default_factory=list)  # likewise
    alerts: list[AlertRow] = field(default_factory=list)  # likewise, by id
    counted: list[CountedRow] = field(default_factory=list)
    cleared_runs: list[str] = field(default_factory=list)  # whose items and scores go first
    # A run that may have had these same items saved before. Those rows go first.
    repeated_run: str | None = None
    eval_calls: list[EvalCallRow] = field(default_factory=list)
    items: list[ItemRow] = field(default_factory=list)
    scores: list[ScoreRow] = field(default_factory=list)
    # In place of `revisions`, for sessions that were scored live: the revision each was queued at.
    sessions: dict[str, int] = field(default_factory=dict)
    # For those traces or sessions: what to delete first, the lane they leave and those they join.
    superseded: list[Superseded] = field(default_factory=list)
    finished_lane: str | None = None
    follow_ups: list[FollowUp] = field(default_factory=list)
    # The lanes to join for each session that one of `traces` is in, or has just left.
    session_lanes: list[str] = field(default_factory=list)
    # These go last, with all that was worked out from them. A trace that is only released stays if
    # it was sent to the collector, or if a run that is left brought it too.
    deleted_runs: list[str] = field(default_factory=list)
    deleted_traces: list[str] = field(default_factory=list)
    deleted_sessions: list[str] = field(default_factory=list)  # their traces are to be named too
    deleted_logs: list[str] = field(default_factory=list)  # of no trace, by `erasing.LOG_KEY`
    released_traces: list[str] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        # Plain tuples pickle several times as fast as named ones.
        return vars(self) | {name: list(map(tuple, getattr(self, name))) for name in _MANY}

    def __setstate__(self, state: dict[str, Any]) -> None:
        named = {name: list(map(row._make, state[name])) for name, row in _MANY.items()}
        vars(self).update(state | named)


_MANY: dict[str, type[NamedTuple]] = {
    "traces": TraceRow,
    "tool_calls": ToolCallRow,
    "llm_calls": LlmCallRow,
    "items": ItemRow,
    "scores": ScoreRow,
}


class Store(Protocol):
    """Any method raises StoreError if the store is out of reach. All but `save` can be repeated."""

    def ingest(self, batch: Batch, *, rescore: bool = False) -> None:
        """Keep spans and logs, durably, and queue the traces that changed (or all of them)."""

    def read_some(self, trace_ids: list[str]) -> list[StoredTrace]:
        """The first of these traces, and as many after it as make a piece of modest size."""

    def save(self, changes: Changes) -> list[str]:
        """Write derived rows. Returns the traces that had changed in the meantime."""

    def query(
        self,
        text: str,
        parameters: dict[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float = 30.0,
    ) -> "pa.Table":
        """Run one reading statement, with `$name` parameters. Raises SqlError."""

    def copy_into(self, file: IO[bytes]) -> None:
        """Write every table, as of one moment, and the uploaded files, for `read_snapshot`."""

    def compact(self) -> bool:
        """Give back the room of deleted rows. False if that has to wait, as for a slow reader."""

    def lake(self) -> Lake | None:
        """Where other machines can read it, unless it is a file."""

    def catch_up(self) -> None:
        """Have all that was acknowledged be in the internal tables. In a lake it takes a moment."""

    def live_runs(self) -> list[str]:
        """The runs that a server is scoring arrivals for. Empty when there is no server."""

    def hurry(self, keys: list[str]) -> None:
        """Have these traces or sessions scored without waiting for more spans."""

    def backlog(self, keys: list[str] | None = None) -> int:
        """How many traces and sessions, of these or of all, are still waiting to be scored."""

    def unsettled(self) -> int:
        """How many traces have arrived, or changed, and are not in `traces` as they now are."""


def as_list(texts: Collection[str]) -> str:
    """The value of a parameter for `among`. One JSON text binds far faster than a list does."""
    return orjson.dumps(list(texts)).decode()


def among(parameter: str | None = None) -> str:
    """SQL for the right side of IN: the texts in a named parameter, or else in the next one."""
    return f"(SELECT unnest(from_json({f'${parameter}' if parameter else '?'}, '[\"TEXT\"]')))"


def literal(text: str) -> str:
    """SQL for a text, where no parameter can stand."""
    return "'" + text.replace("'", "''") + "'"


def read_in_pieces(store: Store, trace_ids: Sequence[str]) -> Iterator[list[StoredTrace]]:
    position = 0
    while position < len(trace_ids):
        piece = store.read_some(list(trace_ids[position : position + 500]))
        position += len(piece)
        yield piece
