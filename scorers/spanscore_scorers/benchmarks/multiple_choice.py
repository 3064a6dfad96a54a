"""Scoring the answer to a multiple-choice question."""

from collections.abc import Iterable, Mapping
from itertools import count, takewhile
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import Field

from spanscore import Item, Score, SpanscoreError, scorer
from spanscore_scorers.benchmarks.choices import chosen
from spanscore_scorers.wording import quoted

Similarity = Annotated[float, Field(ge=0, le=100)]

UNPARSED = "unparsed"


@scorer(fast=True)
def choice_index(item: Item, *, fuzzy_match_threshold: Similarity = 90) -> Score:
    """The output chooses the option whose index, from 0, is `metadata.correct_label_index`.

    The options are metadata `choice_a`, `choice_b`... or else `ans0`, `ans1`... An output that
    chooses none of them fails, with the label `unparsed`.
    """
    if item.output_gap:
        return Score.skip(item.output_gap)
    options = options_of(item)
    correct: Any = item.metadata.get("correct_label_index")
    if isinstance(correct, bool) or correct not in range(len(options)):
        raise SpanscoreError(
            f"metadata.correct_label_index is {correct!r}; make it 0 to {len(options) - 1}"
        )
    choice = chosen(item.output or "", options, fuzzy_match_threshold)
    details = {
        "predicted_label_index": choice and choice.position,
        "match_ratio": choice and choice.similarity,
    }
    if choice is None:
        return unparsed(item, details)
    passed = choice.position == correct
    right = "which is right" if passed else f"not {quoted(options[int(correct)])}"
    reason = f"The output chooses {quoted(options[choice.position])}, {right}."
    return Score(passed, reason=reason, details=details)


def options_of(item: Item) -> list[str]:
    options = lettered(item, "choice") or _run_of(item.metadata, (f"ans{n}" for n in count()))
    if len(options) < 2:
        raise SpanscoreError("no options: give the item choice_a, choice_b... or ans0, ans1...")
    return options


def lettered(item: Item, prefix: str) -> list[str]:
    """The metadata `PREFIX_a`, `PREFIX_b` and so on."""
    return _run_of(item.metadata, (f"{prefix}_{letter}" for letter in ascii_lowercase))


def unparsed(item: Item, details: Mapping[str, Any]) -> Score:
    reason = "There is no output."
    if item.output:
        reason = f"The output chooses no one option: {quoted(item.output)}."
    return Score(False, reason=reason, label=UNPARSED, details=details)


def _run_of(metadata: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    values = takewhile(lambda value: value is not None, map(metadata.get, keys))
    return [str(value) for value in values]
