"""From whatever a target gave to the text that is scored."""

import json
import re
import reprlib
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from spanscore.evals.targets.calls import MAX_ANSWER_BYTES, TOO_LONG, Failed


def answer_in(given: Any, path: str | None) -> str | None:
    """None if it gave none. What is not text is scored as JSON. Raises Failed."""
    try:
        value = given if isinstance(given, str) else to_jsonable_python(given)
    except (PydanticSerializationError, ValueError, RecursionError):
        raise Failed(
            f"The target returned {reprlib.repr(given)}. Have it return text, or what JSON holds."
        ) from None
    if path and value is not None:
        value = _at(path, value)
    text = value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
    if text and len(text) > MAX_ANSWER_BYTES:
        raise Failed(TOO_LONG)
    return text


def _at(path: str, whole: Any) -> Any:
    try:
        value = json.loads(whole) if isinstance(whole, str) else whole
    except (ValueError, RecursionError):
        raise Failed(f"target.answer is a path into JSON, but the reply is: {whole}") from None
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            there = f"the keys {', '.join(value)}" if isinstance(value, dict) else json.dumps(value)
            raise Failed(
                f"The reply has no {step!r}. Mend target.answer ({path}). In its place: {there}"
            ) from None
    return value
