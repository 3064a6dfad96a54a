"""Checks on the text of an output.

With no output, each of them fails, unless the telemetry left it out or cut it: then it skips.
"""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from spanscore import Item, Score, SpanscoreError, scorer
from spanscore_scorers.evidence import (
    NO_REFERENCE,
    answer_span,
    expected_text,
    lacks_reference,
    whole_output,
    without_output,
)
from spanscore_scorers.patterns import compiled, searchable
from spanscore_scorers.wording import can_be_excerpted, quoted, sentence

Algorithm = Literal["token_sort_ratio", "ratio", "partial_ratio", "token_set_ratio"]

_CONTEXT = 20  # characters shown before the first difference


@scorer(fast=True)
def exact_match(
    item: Item,
    *,
    expected_output: str | None = None,
    case_sensitive: bool = True,
    normalize_whitespace: bool = False,
) -> Score:
    """The output equals the expected output, once both are trimmed.

    `expected_output` stands in for the item's own. With neither, the outcome is an error.
    """
    if (output := whole_output(item)) is None:
        return without_output(item)
    if lacks_reference(item, expected_output):
        return Score.skip(NO_REFERENCE)
    texts = as_written = [output.strip(), expected_text(item, expected_output).strip()]
    if normalize_whitespace:
        texts = [" ".join(text.split()) for text in texts]
    output, expected = texts if case_sensitive else [text.casefold() for text in texts]
    if output == expected:
        return Score(True, reason="The output matches.")
    same = Prefix.similarity(output, expected)
    start = max(0, same - _CONTEXT)
    cut = "…" if start else ""
    reason = f"The output differs at character {same + 1}"
    if can_be_excerpted(*as_written):
        reason += (
            f": expected {quoted(cut + expected[start:])}, got {quoted(cut + output[start:])}."
        ) + _hard_to_see(expected[same : same + 1], output[same : same + 1])
    else:
        reason += ". The texts are not quoted, since they hold a secret."
    return Score(False, reason=reason, blame=answer_span(item))


def _hard_to_see(expected: str, got: str) -> str:
    """Names the two characters where they are kinds of quote, dash or space, which look alike."""
    marks = [one for one in expected + got if unicodedata.category(one)[0] in "PZ"]
    if len(marks) < 2 or (expected + got).isascii():
        return ""
    return f" That is {' against '.join(map(unicodedata.name, marks)).lower()}."


@scorer(fast=True)
def fuzzy_match(
    item: Item,
    *,
    expected_output: str | None = None,
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.8,
    algorithm: Algorithm = "token_sort_ratio",
) -> Score:
    """The output's similarity to the expected output, from 0 to 1, reaches the threshold.

    Case is ignored and punctuation is not. `expected_output` stands in for the item's own. With
    neither, the outcome is an error.
    """
    if (output := whole_output(item)) is None:
        return without_output(item)
    if lacks_reference(item, expected_output):
        return Score.skip(NO_REFERENCE)
    expected = expected_text(item, expected_output)
    # Rounded, so that a similarity of exactly 0.8 is not held back by floating point.
    similarity = round(getattr(fuzz, algorithm)(output.lower(), expected.lower()) / 100, 12)
    if similarity >= threshold:
        reason = f"The similarity of {similarity:.3g} reaches {threshold:g}."
        return Score(True, score=similarity, reason=reason)
    reason = (
        f"The similarity of {similarity:.3g} is below {threshold:g}: "
        f"expected {quoted(expected)}, got {quoted(output)}."
    )
    return Score(False, score=similarity, reason=reason, blame=answer_span(item))


def _no_empty_text(config: Mapping[str, Any]) -> None:
    if config["text"] == () or "" in _several(config["text"]):
        raise ValueError("text cannot be empty, since every output would hold it")


@scorer(fast=True, check=_no_empty_text)
def contains(
    item: Item,
    *,
    text: str | tuple[str, ...] | None = None,
    mode: Literal["all", "any", "none"] = "all",
    case_sensitive: bool = False,
) -> Score:
    """The output holds all, any or none of some texts, even inside a longer word.

    With no `text`, it looks for the item's expected output; with neither, the outcome is an error.
    """
    if (output := whole_output(item)) is None:
        return without_output(item)
    if lacks_reference(item, text):
        return Score.skip(NO_REFERENCE)
    texts = _several(text) or _several((item.expected_output or "").strip() or None)
    if not texts:
        raise SpanscoreError("Nothing to look for: set text, or give the item an expected output.")
    fold = str if case_sensitive else str.casefold
    output = fold(output)
    found = [text for text in texts if fold(text) in output]
    absent = [text for text in texts if text not in found]
    passed = {"all": not absent, "any": bool(found), "none": not found}[mode]
    if absent and (mode == "all" or not found):
        reason = f"the output does not contain {quoted(*absent)}"
    else:
        reason = f"the output contains {quoted(*found)}"
    return Score(passed, reason=sentence([reason]), blame=None if passed else answer_span(item))


def _valid_pattern(pattern: str) -> str:
    compiled(pattern)
    return pattern


@scorer(fast=True)
def regex(
    item: Item,
    *,
    pattern: Annotated[str, Field(min_length=1), AfterValidator(_valid_pattern)],
    mode: Literal["search", "full", "none"] = "search",
    case_sensitive: bool = True,
) -> Score:
    """A pattern matches somewhere in the trimmed output, all of it, or nowhere.

    Patterns are RE2's, so no output can make one slow. A reason gives the place of a forbidden
    match and not its text, which may be a secret.
    """
    if (output := whole_output(item)) is None:
        return without_output(item)
    matcher = compiled(pattern, case_sensitive)
    output = searchable(output.strip())
    match = matcher.fullmatch(output) if mode == "full" else matcher.search(output)
    passed = bool(match) != (mode == "none")
    if match:
        reason = f"The output matches {pattern} at character {match.start() + 1}."
    else:
        whole = " as a whole" if mode == "full" else ""
        reason = f"The output{whole} does not match {pattern}"
        reason += "." if passed else f": got {quoted(output)}."
    return Score(passed, reason=reason, blame=None if passed else answer_span(item))


def _several(text: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else text or ()
