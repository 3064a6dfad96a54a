"""What a check remembers, and what it finds."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from spanscore.analysis.alerts.traffic import GROUPED_BY, SECOND
from spanscore.analysis.reports.text import one_line
from spanscore.store.rows import AlertRow, CountedRow

EXAMPLES = 5
MAX_GROUPS = 200
NAME_WIDTH = 100
ALL = "[null,null]"  # the group of a rule that keeps nothing apart


@dataclass
class Memory:
    """One rule's, stored with each change. A group is the JSON of [service, environment]."""

    setup: str  # a digest of the rule and the scoring that it watches
    cursor_ns: int  # traffic up to here has been seen
    run_ids: list[str] = field(default_factory=list)
    groups: dict[str, Any] = field(default_factory=dict)
    firing: dict[str, AlertRow] = field(default_factory=dict)

    def has_room_for(self, group: str) -> bool:
        return group in self.groups or len(self.groups) < MAX_GROUPS


class Times(NamedTuple):
    watched_since: int  # a server that was down saw nothing
    at: list[int]  # the moments at which to look, in order

    @property
    def now(self) -> int:
        return self.at[-1]


class Trouble(NamedTuple):
    since_ns: int
    message: str
    details: dict[str, Any]


class Finding(NamedTuple):
    group: str
    time_ns: int
    trouble: Trouble | str  # or, in words, how it ended


@dataclass
class Findings:
    found: list[Finding] = field(default_factory=list)  # in order within each group
    counted: list[CountedRow] = field(default_factory=list)


def group_of(service: object, environment: object) -> str:
    names = [None if name in (None, "") else str(name) for name in (service, environment)]
    return json.dumps(names, separators=(",", ":"), ensure_ascii=False)


def moment(time_ns: int) -> datetime:
    return datetime.fromtimestamp(time_ns / SECOND, UTC)


def clock(time_ns: int) -> str:
    return f"{moment(time_ns):%Y-%m-%d %H:%M} UTC"


def group_in_words(group: str, by: Collection[str]) -> str:
    """It is empty for a rule that keeps nothing apart."""
    return ", ".join(
        one_line(name, NAME_WIDTH) if name else f"no {column}"
        for column, name in zip(GROUPED_BY, json.loads(group), strict=True)
        if name or column in by
    )


def said_of(group: str, by: Collection[str], sentence: str) -> str:
    return f"{group_in_words(group, by)}: {sentence}" if by else sentence
