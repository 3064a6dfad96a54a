"""JSON Schema, made safe for schemas that come in a trace: nothing is fetched, and nothing hangs.

jsonschema is slow to import, so whoever needs this module imports it late.
"""

import json
import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import count
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import UnknownType, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from spanscore_scorers.patterns import compiled, searchable
from spanscore_scorers.values import frozen
from spanscore_scorers.wording import quoted, shortened

MAX_REFERENCES = 50_000  # followed for one value; a few lines of schema can ask for billions
MAX_SECONDS = 3  # of processor time, for one value

_followed: ContextVar[Iterator[int]] = ContextVar("followed")
_deadline: ContextVar[float] = ContextVar("deadline")
_LITERALS = ("const", "enum", "default", "examples")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")


class Unusable(ValueError):
    """The schema gives no verdict on the value."""


class _Doubt(ValidationError):
    """A pattern that RE2 cannot read, and that the value may or may not match."""


def violation(schema: Any, value: Any) -> str | None:
    """The plainest way in which a value breaks a schema, if it does. Raises Unusable."""
    _followed.set(count())
    _deadline.set(time.thread_time() + MAX_SECONDS)
    try:
        errors = list(_validator(json.dumps(schema, default=str)).iter_errors(value))
    except Unresolvable as error:
        raise Unusable(f"it refers to {quoted(error.ref)}, which is not inside it") from None
    except RecursionError:
        raise Unusable("it refers to itself without end, or the value is too deep") from None
    except (ArithmeticError, AttributeError, TypeError, UnknownType):
        raise Unusable("it refers to something that is no schema, or a number is too big") from None
    if sure := best_match(error for error in errors if not _doubt_in(error)):
        place = ".".join(map(str, sure.absolute_path))
        return shortened(f"{place}: {sure.message}" if place else sure.message, 300)
    if errors:
        raise Unusable(_doubt_in(errors[0]))
    return None


def check(schema: Any) -> None:
    """Raises ValueError unless every part of a schema can be used."""
    formats = FormatChecker(())
    formats.checks("regex", ValueError)(lambda p: not isinstance(p, str) or _pattern_of(p))
    validator = _validator(json.dumps(schema, default=str))
    _check_against_draft(type(validator), validator.schema, formats)
    violation(schema, None)


@lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    schema = json.loads(text)
    draft = _safe(validators.validator_for(schema, default=Draft202012Validator))
    schema = _tidied(schema)
    _check_against_draft(draft, schema, FormatChecker(()))
    if '"unevaluatedProperties"' in text and '"patternProperties"' in text:
        # jsonschema would match those patterns with Python's `re`, which can backtrack for ever.
        raise Unusable("it has both unevaluatedProperties and patternProperties")
    return draft(schema, registry=Registry())


def _check_against_draft(draft: Any, schema: Any, formats: FormatChecker) -> None:
    try:
        draft.check_schema(schema, format_checker=formats)
    except SchemaError as error:
        place = ".".join(map(str, error.absolute_path))
        cause = shortened(str(error.cause or error.message), 200)
        raise Unusable(f"it is not valid JSON Schema at {quoted(place)}: {cause}") from None


def _tidied(schema: Any) -> Any:
    """Without `$schema`, which would bring back the stock keywords, or OpenAPI's spellings."""
    if isinstance(schema, list):
        return [_tidied(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    tidy = {}
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            tidy[key] = {name: _tidied(member) for name, member in value.items()}
        elif key != "$schema":
            tidy[key] = value if key in _LITERALS else _tidied(value)
    if isinstance(named := tidy.get("type"), str):
        tidy["type"] = named = named.lower()
        if named == "any":
            del tidy["type"]
        elif tidy.get("nullable") is True and named != "null":
            tidy["type"] = [named, "null"]
    return tidy


@cache
def _safe(draft: Any) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _without_patterns(draft.VALIDATORS["additionalProperties"]),
        "uniqueItems": _unique_items,
    }
    for name in ("$ref", "$dynamicRef", "$recursiveRef"):
        if name in draft.VALIDATORS:
            keywords[name] = _limited(draft.VALIDATORS[name])
    timed = {name: _timed(keyword) for name, keyword in {**draft.VALIDATORS, **keywords}.items()}
    return validators.extend(draft, timed)  # type: ignore[no-untyped-call]


def _pattern_of(pattern: str) -> Any:
    try:
        return compiled(_ESCAPE.sub(lambda m: rf"\x{{{m[1]}}}" if m[1] else m[0], pattern))
    except ValueError as error:
        raise Unusable(f"the pattern {quoted(pattern)} cannot be read: {error}") from None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    try:
        if isinstance(value, str) and not _pattern_of(pattern).search(searchable(value)):
            yield ValidationError(f"{quoted(value)} does not match {quoted(pattern)}")
    except Unusable as problem:
        yield _Doubt(str(problem))


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[Any]:
    for pattern, inner in patterns.items() if isinstance(value, dict) else ():
        for key in value:
            if _pattern_of(pattern).search(searchable(key)):
                yield from validator.descend(value[key], inner, path=key, schema_path=pattern)


def _without_patterns(stock: Any) -> Any:
    def keyword(validator: Any, allowed: Any, value: Any, schema: Any) -> Any:
        if isinstance(value, dict) and "patternProperties" in schema:
            patterns = [_pattern_of(pattern) for pattern in schema["patternProperties"]]
            covered = [key for key in value if any(p.search(searchable(key)) for p in patterns)]
            schema = {"properties": dict.fromkeys([*schema.get("properties", ()), *covered])}
        return stock(validator, allowed, value, schema)

    return keyword


def _unique_items(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Any]:
    if wanted and isinstance(value, list) and len(set(map(frozen, value))) < len(value):
        yield ValidationError("its entries are not all different")


def _limited(stock: Any) -> Any:
    def keyword(*arguments: Any) -> Any:
        if next(_followed.get()) >= MAX_REFERENCES:
            raise Unusable(f"it takes more than {MAX_REFERENCES:,} references to check the value")
        return stock(*arguments)

    return keyword


def _timed(stock: Any) -> Any:
    """With no reference at all, each level of `unevaluatedProperties` can double the work."""

    def keyword(*arguments: Any) -> Any:
        if time.thread_time() > _deadline.get():
            raise Unusable(f"it takes more than {MAX_SECONDS} s to check the value")
        return stock(*arguments)

    return keyword


def _doubt_in(error: ValidationError) -> str | None:
    if isinstance(error, _Doubt):
        return error.message
    return next(filter(None, map(_doubt_in, error.context or ())), None)
