"""Phrases that messages about packs and scorers share."""

import traceback
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

_MOST_CHOICES_LISTED = 16
_LONGEST_NAME = 100


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], of: int = 0, most: int = 10) -> str:
    """The first few. `of` is how many there are, if these are not all."""
    shown = [
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        for name in names[:most]
    ]
    more = max(of, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def commonest(messages: Counter[str], noun: str) -> list[str]:
    return [f"{counted(number, noun)}: {message}" for message, number in messages.most_common(3)]


def storable(text: str) -> str:
    """With any half of a character spelled out, since UTF-8 cannot hold one."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def left_unsettled(traces: int) -> str:
    return f"Left out, as not yet settled: {counted(traces, 'trace')}."


def ambiguous(prefix: str, ids: Sequence[str]) -> str:
    return f"Give more of the id: {prefix!r} starts {', '.join(ids[:3])}…"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"; did you mean {by_lower_case[nearest[0]]!r}?"
    if 0 < len(by_lower_case) <= _MOST_CHOICES_LISTED:
        return f"; choose from {', '.join(by_lower_case.values())}"
    return ""


def describe(error: BaseException, file: str | None = None) -> str:
    """An exception in one line, with the last place in the user's `file` that it came through."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error}"
    text = " ".join("".join(traceback.format_exception_only(error)).split())
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == file]
    return f"{text} ({Path(file).name}, line {lines[-1]})" if file and lines else text
