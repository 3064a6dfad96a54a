"""What a report is made of. Every text here is plain text, which each renderer escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Tone = Literal["passed", "failed", "error", "skipped"]
Unit = Literal["rate", "points", "number", "usd", "ms"]  # points: a signed difference of rates


class Link(NamedTuple):
    """What a cell leads to, where there are pages to lead to."""

    kind: Literal["run", "items", "campaign", "trace"]
    id: str
    part: str | None = None  # a run's item, a trace's span, or the stage of some items
    outcome: Tone | None = None  # of those items


class Cell(NamedTuple):
    text: str
    tone: Tone | None = None
    heat: float | None = None  # for a heat map: from -1, the worst, through 0 to 1, the best
    link: Link | None = None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False
    hint: bool = False  # it tells what to type, where the workbench has a control


@dataclass(frozen=True)
class Conclusion:
    """The answer to the report's question, such as FAILED, and the reasons for it."""

    word: str
    tone: Tone
    reasons: Sequence[str] = ()


class Figure(NamedTuple):
    name: str
    value: str
    note: str = ""
    tone: Tone | None = None
    link: Link | None = None


@dataclass(frozen=True)
class Scorecard:
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Table:
    """A terminal and a summary show only the first rows of a long one, and say so."""

    header: Sequence[str]  # empty for a list of names and values
    rows: Sequence[Sequence[str | Cell]]
    numeric: Sequence[int] = ()  # the columns that are aligned right
    more: int = 0  # how many rows were left out


class Finding(NamedTuple):
    word: str  # such as "failed"
    tone: Tone
    subject: str
    reason: str = ""
    link: Link | None = None


@dataclass(frozen=True)
class Findings:
    """A list of things that each need a sentence, which a table would squeeze."""

    findings: Sequence[Finding]
    more: int = 0  # how many were left out


class Mark(NamedTuple):
    label: str
    value: float | None
    interval: tuple[float, float] | None = None
    tone: Tone | None = None


@dataclass(frozen=True)
class Chart:
    """Only a page draws it, so its figures also belong in a table.

    `intervals` has a row for each mark, `bars` a column, and `lines` a line for each series.
    """

    kind: Literal["intervals", "bars", "lines"]
    title: str
    series: Mapping[str, Sequence[Mark]]
    unit: Unit = "rate"


@dataclass(frozen=True)
class Passage:
    """Text whose lines matter, such as a prompt."""

    name: str
    text: str


@dataclass(frozen=True)
class Details:
    """Folded on a page and open in print. A terminal and a summary leave it out."""

    title: str
    blocks: Sequence["Block"]
    tone: Tone | None = None


Block = Heading | Text | Conclusion | Scorecard | Table | Findings | Chart | Passage | Details


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    blocks: Sequence[Block]
    data: Mapping[str, Any]  # the same findings as plain JSON
    appendix: Mapping[str, Any] = field(default_factory=dict)  # what only a JSON file adds to it
