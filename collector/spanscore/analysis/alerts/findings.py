"""What a check remembers, and what it finds."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from spanscore.analysis.alerts.traffic import SECOND
from spanscore.store.rows import AlertRow

MAX_GROUPS = 200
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
    counted: list[int] = field(default_factory=list)


def group_of(service: object, environment: object) -> str:
    names = [None if name is None else str(name) for name in (service, environment)]
    return json.dumps(names, separators=(",", ":"), ensure_ascii=False)


def moment(time_ns: int) -> datetime:
    return datetime.fromtimestamp(time_ns / SECOND, UTC)


def clock(time_ns: int) -> str:
    return f"{moment(time_ns):%Y-%m-%d %H:%M} UTC"


def group_in_words(group: str) -> str:
    """To go before a sentence. It is empty for a rule that keeps nothing apart."""
    names = ", ".join(filter(None, json.loads(group)))
    return f"{names}: " if names else ""
