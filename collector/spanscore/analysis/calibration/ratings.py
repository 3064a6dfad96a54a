"""Everyone's answers to one task, wherever they were read from."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spanscore.analysis.reports.blocks import Link
from spanscore.evals.packs.task import TaskType

# By item: a label, a frozenset of labels, a number or a text.
Answers = dict[str, Any]

FEW_LABELS = 10


@dataclass
class Judge:
    answers: Answers = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    unusable: set[str] = field(default_factory=set)  # items where it erred, or answered amiss
    usd_per_item: float | None = None


class Shown(NamedTuple):
    """An item, for someone who reads a disagreement."""

    name: str
    input: str | None = None
    output: str | None = None
    link: Link | None = None


def _by_their_keys(items: Collection[str]) -> Mapping[str, Shown]:
    return {item: Shown(item) for item in items}


@dataclass
class Ratings:
    task: str | None
    type: TaskType
    choices: list[str]
    raters: dict[str, Answers]
    judges: dict[str, Judge]
    source: str  # in words
    raters_are: str = "people"  # or, say, "scripted raters"
    notes: list[str] = field(default_factory=list)
    show: Callable[[Collection[str]], Mapping[str, Shown]] = _by_their_keys

    def by_item(self) -> dict[str, dict[str, Any]]:
        """The raters' answers."""
        found: dict[str, dict[str, Any]] = {}
        for rater, answers in self.raters.items():
            for item, answer in answers.items():
                found.setdefault(item, {})[rater] = answer
        return found

    def passers_by(self) -> list[str]:
        """Those with so few labels, beside the others', that a mean over raters is mostly luck."""
        counts = {rater: len(answers) for rater, answers in self.raters.items()}
        few = [rater for rater, count in counts.items() if count < FEW_LABELS]
        is_fringe = 10 * sum(counts[rater] for rater in few) < sum(counts.values())
        return few if is_fringe else []


def comparable(answer: Any) -> Any:
    return frozenset(answer) if isinstance(answer, list) else answer
