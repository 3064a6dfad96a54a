"""Which column is which, where the headings are people's own words. They check the guess."""

import re
from collections.abc import Iterable, Sequence

from spanscore.errors import DataError
from spanscore.evals.datasets.columns import (
    LIST_KEYS,
    PARTS,
    Wanted,
    has_prefix,
    part_named,
    result_columns,
)
from spanscore.evals.datasets.limits import MAX_COLUMNS
from spanscore.evals.datasets.table import Row, Table
from spanscore.evals.item import loosely
from spanscore.evals.wording import storable

_QUESTION = {"q", "question", "prompt", "query", "input", "request", "asked", "message"}
_ANSWER = {"answer", "response", "reply", "replies", "output", "completion", "said"}
_RIGHT = {"correct", "right", "expected", "ideal", "gold", "golden", "reference", "approved"}
# "Question no." and "Response time" are about the question and the answer.
_ABOUT = {"id", "no", "nr", "number", "date", "time", "ms", "length", "token", "type", "by"}
_ABOUT |= {"category", "topic", "score", "rating", "quality", "note", "comment", "index", "label"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LETTER, _DIGIT = re.compile(r"[^\W\d_]"), re.compile(r"\d")


def guess_columns(table: Table, wanted: Wanted, top: Sequence[Row]) -> dict[str, str]:
    """By part, with "" for none. Empty if the headings leave nothing to guess."""
    columns = [storable(name) for name in table.columns[:MAX_COLUMNS]]
    taken = {*result_columns(columns), *LIST_KEYS}
    free = [name for name in columns if name.strip() and not (name in taken or has_prefix(name))]
    try:
        sure = wanted.layout("", table).parts
    except DataError:
        sure = {}
    chosen = {
        part: sure.get(part) or _first(n for n in free if part_named(n) == part) for part in PARTS
    }
    for part in ("expected_output", "input", "output"):
        rest = [name for name in free if name not in chosen.values()]
        chosen[part] = chosen[part] or _first(n for n in rest if _part_hinted(n) == part)
    if chosen["output"] and not chosen["expected_output"]:
        # Beside another answer, a "model answer" is the one to aim for.
        rest = [name for name in free if name not in chosen.values()]
        chosen["expected_output"] = _first(n for n in rest if loosely(n) == loosely("model answer"))
    if sure and chosen == dict.fromkeys(PARTS, "") | sure:
        return {}
    if not chosen["input"]:
        rest = [name for name in free if name not in chosen.values()]
        texts = iter([name for name in rest if _holds_text(name, top)] or rest)
        chosen["input"] = next(texts, "")
        chosen["output"] = chosen["output"] or next(texts, "")
    return chosen


def _part_hinted(heading: str) -> str | None:
    words = _words(heading)
    if words & _ABOUT or (words & _RIGHT and "?" in heading):  # as in "Answer correct?"
        return None
    if words & _ANSWER:
        return "expected_output" if words & _RIGHT else "output"
    return "input" if words & _QUESTION else None


def _holds_text(column: str, top: Sequence[Row]) -> bool:
    """As against numbers, dates and codes such as Q-17."""
    cells = "".join(str(row.get(column) or "")[:200] for _, row in top if isinstance(row, dict))
    is_wordy = len(_LETTER.findall(cells)) > 2 * len(_DIGIT.findall(cells))
    return is_wordy and not _words(column) & _ABOUT


def _words(heading: str) -> set[str]:
    words = {word.lower() for word in _WORD.findall(heading[:200])}
    return words | {word.removesuffix("s") for word in words}


def _first(names: Iterable[str]) -> str:
    return next(iter(names), "")
