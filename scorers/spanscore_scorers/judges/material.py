"""The text that is judged: cut to a length, and fenced off from the judge's instructions."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from spanscore import Item, Score
from spanscore_scorers import scope
from spanscore_scorers.evidence import answer_span, without_output
from spanscore_scorers.judges.transcript import Step, as_text, steps_of

if TYPE_CHECKING:
    from spanscore import Span

MaxChars = Annotated[int, Field(ge=1_000)]
MAX_CHARS = 40_000

_LEAST_STEP = 200  # With less room than this for each, steps are left out whole.
_LIKE_A_LABEL = re.compile(r"^(?=\W{0,3}\[S\d)", re.MULTILINE)


def without_evidence(item: Item, *, needs_input: bool = True) -> Score | None:
    """The verdict on an item that no judge need see."""
    if item.session and any(turn.output for turn in item.session.turns):
        return None
    if item.output_gap:
        return Score.skip(item.output_gap)
    if not ((item.output or "").strip() or _asks_for_tools(item)):
        return without_output(item)
    return Score.skip(item.input_gap) if needs_input and item.input_gap else None


def _asks_for_tools(item: Item) -> bool:
    """A model call's whole output may be its requests."""
    calls = scope.llm_calls(item) if item.span and item.span.kind == "LLM" else ()
    return any(message.tool_calls for call in calls for message in call.output_messages)


def texts_in(item: Item, key: str) -> list[str]:
    """An entry of the metadata: a text, a list, or a list that a spreadsheet holds as JSON."""
    value = item.metadata.get(key)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    entries = value if isinstance(value, list | tuple) else [value]
    return [text for one in entries if one is not None and (text := as_text(one).strip())]


def context_of(item: Item) -> list[str]:
    return texts_in(item, "context") + texts_in(item, "documents")


def usual_parts(item: Item) -> set[str]:
    exchange = {"transcript"} if scope.turns(item) else {"input", "output"}
    return exchange | {"context", "expected_output"}


class Material:
    """The parts of an item, within `max_chars` together. The longest are cut first."""

    def __init__(
        self,
        item: Item,
        max_chars: int,
        parts: Collection[str] | None = None,
        more: Mapping[str, str] | None = None,
    ) -> None:
        parts = usual_parts(item) if parts is None else parts
        whole = {
            "input": item.input,
            "context": "\n\n".join(context_of(item)) if "context" in parts else None,
            "output": item.output,
            "expected_output": item.expected_output,
        }
        texts = {name: text for name, text in whole.items() if text and name in parts}
        texts |= more or {}
        self.steps = steps_of(item) if "transcript" in parts else []
        self._answer = answer_span(item)

        lengths = [*map(len, texts.values()), *(len(step.text) for step in self.steps)]
        kept = dict(enumerate(self.steps, 1))
        if _fair_share(lengths, max_chars) < _LEAST_STEP:
            each_end = max(1, (max_chars // _LEAST_STEP - len(texts)) // 2)
            kept = {n: kept[n] for n in kept if n <= each_end or n > len(kept) - each_end}
        showing = [*map(len, texts.values()), *(len(step.text) for step in kept.values())]
        share = _fair_share(showing, max_chars)

        self.length = sum(lengths)
        self.left_out = self.length - sum(min(length, share) for length in showing)
        self.parts = {name: _cut(text, share) for name, text in texts.items()}
        if kept:
            self.parts = {"transcript": _transcript(kept, share)} | self.parts
        self.mark = _mark("\n".join(self.parts.values()))
        # A template may show more through the metadata, so a verdict may be quoted from there too.
        self.quotable = "\n".join([*self.parts.values(), *map(as_text, item.metadata.values())])

    def fenced(self, name: str) -> str:
        return f"<{name}-{self.mark}>\n{self.parts[name]}\n</{name}-{self.mark}>"

    def blamed(self, label: str) -> Span | None:
        """The span of the step that a judge named, else that of the answer."""
        named = re.match(r"\W*+(?:step)?\W*+s?(\d{1,9})\b", label, re.IGNORECASE)
        if named and 1 <= int(named[1]) <= len(self.steps):
            return self.steps[int(named[1]) - 1].span or self._answer
        return self._answer


def _fair_share(lengths: Sequence[int], room: int) -> int:
    """The greatest length to which texts may be cut, for all of them to fit."""
    left = room
    for done, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - done)):
            return share
        left -= length
    return room


def _cut(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    start, end = text[: length // 2], text[len(text) - (length - length // 2) :]
    return f"{start}\n[… {len(text) - length:,} characters left out …]\n{end}"


def _transcript(steps: Mapping[int, Step], share: int) -> str:
    lines, last = [], 0
    for number, step in steps.items():
        if number > last + 1:
            lines.append(f"[… {number - last - 1:,} steps left out …]")
        title = " ".join(step.title[:80].split())
        # Text that looks like a step is marked as a quotation, so that it cannot pass for one.
        lines.append(f"[S{number}] {title}: {_LIKE_A_LABEL.sub('>>>> ', _cut(step.text, share))}")
        last = number
    return "\n".join(lines)


def _mark(text: str) -> str:
    """A name for the fences that the text does not hold, and so cannot close."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass"))
    while (mark := digest.hexdigest()[:8]) in text:
        digest.update(b".")
    return mark
