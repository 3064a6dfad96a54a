"""Short digests of content, which are the same on every machine."""

import ast
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

_ENDS_IN_A_DIGEST = re.compile(r"(?:^| )[0-9a-f]{16}$")


def digest(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def code_digest(source: bytes) -> str:
    """Of Python code, without its comments and layout."""
    return digest(ast.unparse(ast.parse(source)))


def by_content(value: Any, contents: Mapping[str, str]) -> Any:
    """Plain JSON, in which each name of a file gives way to what the file holds."""
    if isinstance(value, Mapping):
        return {str(key): by_content(member, contents) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [by_content(member, contents) for member in value]
    if isinstance(value, str):
        return contents.get(value, value)
    return value if value is None or isinstance(value, int | float) else str(value)


def is_digest(value: object) -> bool:
    return isinstance(value, str) and bool(_ENDS_IN_A_DIGEST.search(value))
