"""The names that a query can read, with their columns."""

from typing import NamedTuple

from spanscore.store.views import VIEWS
from spanscore.web.dashboards.filling import Source
from spanscore.web.dashboards.relations import RELATIONS

_ROWS = {
    "spans": "One row for each span.",
    "logs": "One row for each log record.",
    "traces": "One row for each trace that has settled.",
    "tool_calls": "Each tool call that an agent made.",
    "llm_calls": "Each model request that an agent made.",
    "sessions": "One row for each conversation.",
    "runs": "Each batch run, and each version of a live pack.",
    "campaigns": "Each run of a matrix.",
    "items": "Each item of a run, as it was scored.",
    "scores": "Every score, old ones too.",
    "labels": "Each answer that a person, or another rater, gave.",
    "alerts": "Each time that an alert fired.",
    "eval_calls": "Each model call that spanscore made.",
    "latest_scores": "The newest scores of each trace and its spans.",
    "scored_traces": "The newest scores of whole traces.",
    "scored_spans": "The newest scores, each with its span.",
    "scored_sessions": "The newest scores of sessions.",
    "shown_traces": "The traces in a dashboard’s range and filters.",
    "shown_scores": "Their newest scores.",
    "shown_sessions": "The newest scores of sessions in the range.",
    "shown_verdicts": "Those traces, each with its overall outcome.",
    "shown_tallies": "For each trace or session and stage, how many scores had each outcome.",
    "shown_stages": "Those tallies, with how many traces or sessions had each.",
    "shown_tool_calls": "The tool calls of the traces in the range.",
    "shown_llm_calls": "Their model requests.",
    "shown_corrections": "Each stage’s pass rate, corrected by labels.",
    "shown_intake": "The collector’s counters, for each bucket of time.",
}


class Relation(NamedTuple):
    name: str
    about: str
    columns: list[tuple[str, str]]


def describe(source: Source) -> list[Relation]:
    def columns(name: str) -> list[tuple[str, str]]:
        described = source.query(
            f"SELECT column_name, column_type FROM (DESCRIBE FROM {name})", 200
        )
        return [
            (row["column_name"], row["column_type"].replace(" WITH TIME ZONE", "").lower())
            for row in described.to_pylist()
        ]

    return [Relation(name, _ROWS.get(name, ""), columns(name)) for name in (*VIEWS, *RELATIONS)]
