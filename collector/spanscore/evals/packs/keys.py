"""Keys and other secrets that are written in a pack, and keeping them out of what is stored."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

VARIABLE = re.compile(r"\$\{(\w+)\}")
LOGIN = re.compile(r"""(?<=://)[^/\s"']+(?=@)""")  # in an address

_SECRET = r"(?:key|token|secret|password|auth|authorization|cookie)"
_SECRET_NAME = re.compile(f"{_SECRET}$", re.IGNORECASE)
_SECRET_OPTION = re.compile(
    rf"""(?:{_SECRET}=|--[\w-]{{0,60}}{_SECRET} )["']?([^\s&#"']+)""", re.IGNORECASE
)
_WEBHOOK_IN_A_COMMENT = re.compile(
    r"""((?<!\S)#[^\n#]{0,300}?\bwebhook: *["']?)https?://[^\s"',}]+"""
)
_SHORTEST_KEY = 12  # a shorter one may be an ordinary word, such as `ollama`


def keys_in(data: Any) -> list[str]:
    """Every `api_key` and webhook, and whatever has the name of a secret in a target or matrix."""
    own = data if isinstance(data, dict) else {}
    secrets = _secrets([own.get("target"), own.get("matrix")])
    written = [key for key in secrets if not VARIABLE.search(key)]
    return _api_keys(data) + written + _webhooks(own.get("alerts"))


def without_keys(text: str, keys: Sequence[str]) -> str:
    return LOGIN.sub("REDACTED", with_keys_replaced(text, keys, "REDACTED"))


def with_keys_replaced(text: str, keys: Sequence[str], stand_in: str) -> str:
    """A short key goes only where it is one."""
    text = _WEBHOOK_IN_A_COMMENT.sub(rf"\1{stand_in}", text)
    for key in sorted(filter(None, keys), key=len, reverse=True):  # one may begin with another
        is_plain = len(key) >= _SHORTEST_KEY or "://" in key
        before = "" if is_plain else rf"""(?i:{_SECRET})["']?[\s:=,]+["']?"""
        text = re.sub(f"({before}){re.escape(key)}", rf"\1{stand_in}", text)
    return text


def public(named: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in named.items() if not _SECRET_NAME.search(name)}


def _webhooks(rules: Any) -> list[str]:
    """Any part of an address may be its secret. Some writers of JSON escape a slash."""
    if not isinstance(rules, list):
        return []
    hooks = [
        value.strip()
        for rule in rules
        if isinstance(rule, dict)
        for key, value in rule.items()  # in a lenient pack, a misspelt key is only a warning
        if isinstance(value, str) and (key == "webhook" or re.match(r"https?://", value))
    ]
    hooks = [hook for hook in hooks if not VARIABLE.fullmatch(hook)]
    return hooks + [hook.replace("/", "\\/") for hook in hooks]


def _api_keys(data: Any) -> list[str]:
    if isinstance(data, dict):
        own = [data["api_key"]] if isinstance(data.get("api_key"), str | int) else []
        return [*map(str, own), *_api_keys(list(data.values()))]
    return [key for member in data for key in _api_keys(member)] if isinstance(data, list) else []


def _secrets(data: Any) -> list[str]:
    """In a mapping, an address's query, or the options of a command."""
    if isinstance(data, dict):
        named = [value for name, value in data.items() if _SECRET_NAME.search(name)]
        others = [value for name, value in data.items() if name != "prompt"]
        return [str(value) for value in named if type(value) in (str, int)] + _secrets(others)
    if isinstance(data, list):
        given = [b for a, b in pairwise(map(str, data)) if re.fullmatch(f"-[\\w-]*{_SECRET}", a)]
        return given + [key for member in data for key in _secrets(member)]
    return _SECRET_OPTION.findall(data) if isinstance(data, str) else []
