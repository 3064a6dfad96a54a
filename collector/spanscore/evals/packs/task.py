"""A label task: a question about an item, which people and judges answer alike."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import model_validator

from spanscore.evals.item import loosely
from spanscore.evals.packs.section import Section, Text, Texts

Answer = str | float | list[str]
TaskType = Literal["pass_fail", "label", "labels", "number", "text"]

PASS, FAIL = "pass", "fail"
MAX_TEXT = 20_000

VERDICTS = {
    **dict.fromkeys((PASS, "passed", "yes", "y", "true", "1", "1.0", "👍"), PASS),
    **dict.fromkeys((FAIL, "failed", "no", "n", "false", "0", "0.0", "👎"), FAIL),
}


class Task(Section):
    name: Text
    question: Text | None = None
    type: TaskType = "pass_fail"
    labels: Texts = []
    passing: Texts = []  # the labels that count as a pass
    scale: tuple[float, float] | None = None
    required: bool = True
    stages: Texts = []  # those whose scores are answers to it

    @model_validator(mode="before")
    @classmethod
    def _type_goes_without_saying(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        implied = "label" if written.get("labels") else "number" if written.get("scale") else None
        type_ = written.get("type") or implied or "pass_fail"
        return {"required": type_ != "text", **written, "type": type_}

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type in ("label", "labels")) != bool(self.labels) or len(self.labels) == 1:
            raise ValueError("the types label and labels, and only they, take two or more labels")
        if len(set(map(loosely, self.labels))) < len(self.labels):
            raise ValueError("two labels are the same but for case or spacing")
        if self.passing and (self.type != "label" or not set(self.passing) <= set(self.labels)):
            raise ValueError("passing names some of the labels of a task of the type label")
        if self.scale and (self.type != "number" or self.scale[0] >= self.scale[1]):
            raise ValueError("a scale is the lowest and the highest answer of the type number")
        return self

    @property
    def choices(self) -> list[str]:
        return [PASS, FAIL] if self.type == "pass_fail" else self.labels

    @property
    def gives_a_verdict(self) -> bool:
        return self.type == "pass_fail" or bool(self.passing)

    def passes(self, answer: Answer) -> bool | None:
        return answer in (self.passing or [PASS]) if self.gives_a_verdict else None

    def read(self, given: object) -> Answer:
        """An answer in its one spelling, however it was typed. Raises ValueError."""
        if self.type == "labels":
            chosen = set(map(self._choice, several(given, self.labels)))
            return [label for label in self.labels if label in chosen]
        if given is None or isinstance(given, list | dict):
            raise ValueError(f"{self.name} takes one answer")
        if self.type == "number":
            return self._number(given)
        if self.type != "text":
            return self._choice(given)
        if len(text := str(given).strip()) > MAX_TEXT:
            raise ValueError(f"{self.name} takes at most {MAX_TEXT:,} characters")
        return text

    def _choice(self, given: object) -> str:
        spellings = VERDICTS if self.type == "pass_fail" else {loosely(c): c for c in self.labels}
        if found := spellings.get(loosely(str(given))):
            return found
        raise ValueError(f"{self.name} takes {', '.join(self.choices)}, not {str(given)[:60]!r}")

    def _number(self, given: object) -> float:
        low, high = self.scale or (-math.inf, math.inf)
        with suppress(ValueError):
            if math.isfinite(number := float(str(given))) and low <= number <= high:
                return number
        within = f" from {low:g} to {high:g}" if self.scale else ""
        raise ValueError(f"{self.name} takes a number{within}, not {str(given)[:60]!r}")


def several(given: object, labels: Sequence[str] = ()) -> list[object]:
    """A list, its JSON, or names with semicolons between. FALSE is MetaEvaluator's blank."""
    if isinstance(given, str):
        text, given = given, given.split(";")
        with suppress(ValueError, RecursionError):
            given = json.loads(text) if text.lstrip().startswith("[") else given
    members = given if isinstance(given, list) else [given]
    blanks = {"", "FALSE"}.difference(labels)
    return [one for one in members if str(one).strip() not in blanks]
