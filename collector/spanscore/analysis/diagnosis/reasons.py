"""Telling when two reasons say the same, though they speak of different items."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence

BLANK = "…"
LONGEST = 400  # of a reason, what counts; a stack trace may follow

_MOST_GROUPS = 40
_ASIDES = re.compile(r" \(and [\d,]+ other \w+\)|\s*Traceback \(most recent.*", re.DOTALL)
_PARTICULARS = re.compile(
    r"""(?P<status>(?i:\b(?:HTTP|status|code|status_code)\W{1,3})[1-5]\d\d\b)
    | (?<!\w)(?P<quoted>'(?:[^'\\]|\\.)*(?:'|$) | "(?:[^"\\]|\\.)*(?:"|$))
    | \{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}
    | (?<![\w$#./@-])(?:https?://\S+ | [\w.+-]+@[\w.-]+ | [\w$#./-]*\d(?:[\w,.:/%-]*[\w%])?)""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+")
_WORD = re.compile(r"\w{3,}|[^\x00-\x7f\W]")
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        "the and but that this with for from was were are has have had its not does did which "
        "than then they their there been into about also any only because when while "
        "agent answer assistant output reply response user",
    )
)


def shape_of(reason: str, names: Container[str]) -> tuple[str, tuple[str, ...]]:
    """The reason with its particulars blanked, and the names and HTTP statuses that it keeps."""
    kept: list[str] = []

    def blanked(found: re.Match[str]) -> str:
        said = (found["quoted"] or "")[1:-1]
        if found["status"] or said in names or _NAME.fullmatch(said):
            kept.append(said or found[0][-3:])
            return found[0]
        return BLANK

    return _PARTICULARS.sub(blanked, _essence(reason)), tuple(kept)


def in_common(reasons: Iterable[str]) -> str:
    """Reasons of one shape, with only those particulars blanked in which they differ."""
    first, *others = map(_essence, reasons)
    shared: list[str | None] = [found[0] for found in _PARTICULARS.finditer(first)]
    for other in others:
        theirs = [found[0] for found in _PARTICULARS.finditer(other)]
        shared = [one if theirs[n : n + 1] == [one] else None for n, one in enumerate(shared)]
        if not any(shared):
            break
    remaining = iter(shared)
    return _PARTICULARS.sub(lambda _: next(remaining) or BLANK, first)


def alike(texts: Sequence[str], least: float) -> list[int | None]:
    """For each text, the place of the first that has most words in common with it.

    Likeness is the cosine of their sets of words. Once there are many groups, a text that is like
    none gets None, which keeps the work linear.
    """
    leaders_with: defaultdict[str, list[int]] = defaultdict(list)
    sizes: dict[int, int] = {}
    found: list[int | None] = []
    for place, text in enumerate(texts):
        words = {word[:5] for word in set(_WORD.findall(text.casefold())) - _FILLERS}
        shared = Counter(leader for word in words for leader in leaders_with.get(word, ()))
        likeness = {one: n / math.sqrt(sizes[one] * len(words)) for one, n in shared.items()}
        best = min(likeness, key=lambda leader: (-likeness[leader], leader), default=None)
        if best is not None and likeness[best] >= least:
            found.append(best)
        elif len(sizes) < _MOST_GROUPS:
            found.append(place)
            sizes[place] = len(words)
            for word in words:
                leaders_with[word].append(place)
        else:
            found.append(None)
    return found


def _essence(reason: str) -> str:
    return " ".join(_ASIDES.sub("", reason[:LONGEST]).split())
