"""The attributes that are known to hold no content. Any other may, so it is not kept."""

import re
from functools import lru_cache
from typing import Any

from spanscore.trace.dialects import KIND_KEYS, PLANNER, fields, withheld

_LONGEST = 256  # of a name or an id

_LABELS = {
    *(fields.SESSION_ID, fields.USER_ID, fields.ERROR_TYPE, fields.TOOL_NAME, fields.TOOL_CALL_ID),
    *(fields.MODEL, fields.PROVIDER, fields.RESPONSE_ID, fields.FINISH_REASON),
}
_KNOWN = {
    *KIND_KEYS,
    *(withheld.SIGN, withheld.HAD, withheld.LAST_FINISH_REASON),
    *(key for field, key in PLANNER.sources if field in _LABELS and isinstance(key, str)),
} - {"gen_ai.completion.0.finish_reason"}  # by itself, it would be read as a whole reply
_NAMES = re.compile(
    r"""
    (service|deployment|telemetry|os|cloud|process\.runtime)\.[a-z_.]+
    | (host|container|faas|k8s\.\w+)\.(name|id|uid|arch|version)
    | http\.(request\.method|method|route|scheme) | url\.scheme | server\.address
    | network\.(transport|protocol\.\w+) | rpc\.(system|service|method)
    | (db|messaging)\.(system|operation)(\.name)? | db\.(collection\.name|namespace)
    | code\.(function|function\.name|namespace) | event\.name | exception\.type
    | gen_ai\.(agent\.(name|id)|tool\.(type|status)|output\.type|workflow\.name)
    | gen_ai\.evaluation\.(name|score\.label) | gen_ai\.completion\.0\.function_call\.name
    | agent\.name | traceloop\.(entity|workflow)\.name | langfuse\.(environment|observation\.level)
    """,
    re.VERBOSE,
)
# By the last words of a key, since a number can be content too: an amount, a PIN or a phone.
_MEASURES = re.compile(
    r"(?:^|[._])(?:usage|token_?counts?|cost)\.|(?:tokens|status_?code)$"
    r"|(?:^|[._])(?:count|cost|usd|duration|latency|ms|ttft|size|length|port|pid|attempts?|retries"
    r"|temperature|top_[pk]|penalty|streaming|stream|success|error|escaped|score\.value)$",
    re.IGNORECASE,
)
# Under these lie the application's own keys, which may look like any of the above.
_USERS_OWN = re.compile(
    r"(?:^|\.)(?:in|out)puts?\.|(?:^|[._])(?:args|arguments|parameters|result|body)\.|metadata\."
)
_NUMBER = re.compile(r"\d{1,12}(?:\.\d+)?|true|false")  # some senders make text of everything


def allowed(attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in attributes.items():
        holds = _what_it_holds(key) if len(key) <= _LONGEST else None
        if (holds == "name" and is_name(value)) or (holds == "measure" and _is_number(value)):
            kept[key] = value
    return kept


def is_name(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(one, str) and is_name(one) for one in value)
    if isinstance(value, str):
        return len(value) <= _LONGEST and value.isprintable() and not value.startswith("{")
    return isinstance(value, int)


@lru_cache(8192)
def _what_it_holds(key: str) -> str | None:
    if key in _KNOWN or _NAMES.fullmatch(key):
        return "name"
    return "measure" if _MEASURES.search(key) and not _USERS_OWN.search(key) else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (
        isinstance(value, str) and bool(_NUMBER.fullmatch(value))
    )
