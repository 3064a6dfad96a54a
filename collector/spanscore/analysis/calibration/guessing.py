"""The type of a task, as told from a file's labels."""

import re
from collections import Counter
from collections.abc import Iterable

from spanscore.evals.item import loosely
from spanscore.evals.labels.files import spelling
from spanscore.evals.packs.task import VERDICTS, TaskType

_MOST_CLASSES = 30
_LONGEST_LABEL = 60
# With a decimal comma too, so that one is pointed out and not taken for a label.
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?")
# As R, pandas, databases and spreadsheets write that a number is missing.
_MISSING = frozenset(("na", "n/a", "#n/a", "nan", "null", "none", "-"))


def type_of(theirs: Iterable[str], judged: Iterable[str]) -> TaskType:
    counts = Counter(map(spelling, theirs))
    numbers = {label for label in counts if _NUMBER.fullmatch(label)}
    if numbers:
        counts = Counter({label: n for label, n in counts.items() if not is_missing(label)})
    if all(map(is_verdict, counts)):
        shades = (one for one in map(spelling, set(judged)) if not is_verdict(one))
        return "number" if numbers and any(map(_NUMBER.fullmatch, shades)) else "pass_fail"
    if 2 * sum(counts[label] for label in numbers) > counts.total():  # a stray word is an error
        return "number"
    if any(label.startswith("[") and label.endswith("]") for label in counts):
        return "labels"
    joined = [label.split(";") for label in counts if ";" in label]
    if any(all(part.strip() in counts for part in parts) for parts in joined):
        return "labels"
    long = sum(n for label, n in counts.items() if len(label) > _LONGEST_LABEL)
    is_wordy = 2 * long > counts.total() or len(counts) > _MOST_CLASSES
    return "text" if is_wordy and 2 * len(counts) > counts.total() else "label"


def is_verdict(label: str) -> bool:
    return loosely(label) in VERDICTS


def is_missing(label: str) -> bool:
    """Among numbers. Among words, it may well be a choice."""
    return label.casefold() in _MISSING
