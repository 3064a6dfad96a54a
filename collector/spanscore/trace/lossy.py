"""Values that did not arrive whole or as JSON: placeholders, cut JSON and Python's repr."""

import ast
import re
from typing import Any

import orjson

from spanscore.trace.values import is_crowded, parsed, structure, to_json

_PLACEHOLDERS = {
    *("__REDACTED__", "<REDACTED>", "[REDACTED]", "<elided>", "redacted-by-litellm"),
    *("<not serializable>", "<not specified>", "<fully masked due to failed mask function>"),
}
_SCRUBBED = "[Scrubbed due to "  # Logfire goes on to name the word that it matched
_LONGEST_PLACEHOLDER = 100
_MASKED_ID = re.compile(
    r"[\W_]*(?:redacted|scrubbed|masked|filtered|hidden|removed|elided)[\W_]*"
    r"|[\[<].*(?:redact|scrub|mask).*[\]>]|[*•#-]+|x{3,}",
    re.IGNORECASE,
)
_LONGEST_REPR = 1_000_000
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+("?)', re.DOTALL)
_HALF_AN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB]\w\w)?(?:\\u\w{0,3}|\\)?\Z")
_TOKEN = re.compile(r"[\w\\.+-]*\Z")  # the start of a number, a literal or an escape
_LONGEST_ESCAPE = len(r"\ud83c\udf41")


def shown(value: Any) -> Any:
    """The value, or None if it only stands in for content that was withheld."""
    short = type(value) is str and len(value) <= _LONGEST_PLACEHOLDER
    if short and (value in _PLACEHOLDERS or (value[-1:] == "]" and value.startswith(_SCRUBBED))):
        return None
    return value


def is_masked_id(found: str) -> bool:
    """Wider than `shown`: such a word could be an answer, but as an id it would merge all users."""
    short = len(found) <= _LONGEST_PLACEHOLDER
    return shown(found) is None or (short and bool(_MASKED_ID.fullmatch(found)))


def is_cut(value: Any) -> bool:
    """Whether this is the beginning of a JSON object or array, without its end."""
    if not isinstance(value, str) or not value.startswith(("{", "[")) or is_crowded(value):
        return False
    try:
        orjson.loads(value)
    except orjson.JSONDecodeError as error:
        if "after document" in error.msg:
            return False
        near_the_end = len(value) - error.pos < _LONGEST_ESCAPE < len(value)
        return error.pos >= len(value) or (near_the_end and bool(_TOKEN.match(value, error.pos)))
    return False


def salvaged(cut: str) -> Any:
    """What cut JSON still holds. Half a text is kept; half a name, id or argument is not."""
    from pydantic_core import from_json  # slow to import, and seldom needed

    cut = cut[:-_LONGEST_ESCAPE] + _HALF_AN_ESCAPE.sub("", cut[-_LONGEST_ESCAPE:])
    try:
        found = parsed(to_json(from_json(cut, allow_partial="trailing-strings")))
    except (ValueError, TypeError):
        return None
    bones, in_string, _ = _STRING.sub(lambda m: "s" if m[1] else '"', cut).partition('"')
    still_open = sum(map(bones.count, "[{")) - sum(map(bones.count, "]}"))
    node = found
    for inside in reversed(range(still_open)):
        if not node or not isinstance(node, dict | list):
            break
        last: Any = next(reversed(node)) if isinstance(node, dict) else -1
        half_a_string = not inside and in_string and bones.rstrip().endswith(":")
        if (half_a_string and last not in ("content", "text")) or (
            inside and last in ("arguments", "args", "input") and node is not found
        ):
            del node[last]
            break
        node = node[last]
    return found


def literal(source: str) -> Any:
    """The JSON value that a Python literal spells, if it is one. Nothing is run."""
    if len(source) > _LONGEST_REPR:
        return None
    try:
        # By way of JSON, which turns tuples into lists and refuses sets and bytes.
        return parsed(to_json(ast.literal_eval(source)).encode(errors="replace").decode())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return None


def loose_structure(value: Any) -> dict[str, Any] | list[Any] | None:
    """An object or an array, sent as one, as JSON or as Python's repr."""
    if isinstance(value, str) and value.startswith(("{'", "[{'")):
        value = literal(value)
    return structure(value)
