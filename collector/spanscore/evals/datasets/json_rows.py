"""Reads JSON and JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from spanscore.errors import DataError
from spanscore.evals.datasets.adk import invocations, is_eval_set
from spanscore.evals.datasets.columns import LIST_KEYS, Wanted
from spanscore.evals.datasets.files import TextFile
from spanscore.evals.datasets.limits import MAX_DOCUMENT_BYTES, MIB
from spanscore.evals.datasets.table import Row, Table
from spanscore.evals.datasets.values import DECODER, TOO_DEEP, find
from spanscore.trace.values import is_crowded

_FENCE_OR_COMMENT = r"```.*|//.*"  # as left by pasting from a chat or an editor
_OPENING = re.compile(
    rf"\s*(?:(?:{_FENCE_OR_COMMENT})\n\s*)*"
    + r'(\{\s*["\'}]|\{\s*\w+\s*:|\[\s*[]["{]|[{[]\s*(\n|$))'
)
_BETWEEN_ROWS = re.compile(rf"(?:[\s,\ufeff]+|{_FENCE_OR_COMMENT})*+")
_CROWDED = "this JSON holds millions of tiny values; put each row on a line of its own"
_NOT_AN_OBJECT = 'this is not a JSON object; write each row as {"input": ...}'


def is_json(file: TextFile) -> bool:
    return bool(_OPENING.match(file.head)) or _one_a_line(file)


def read_json(file: TextFile, wanted: Wanted) -> Table:
    """Rows need not share their keys, so a first pass finds the columns."""
    columns: dict[str, None] = {}
    paths: set[str] = set()
    for _, row in _rows(file, wanted):
        if isinstance(row, dict):
            columns.update(dict.fromkeys(row))
            paths.update(path for path in wanted.mapped if find(row, path) is not None)
    return Table(list(columns), _rows(file, wanted), paths=frozenset(paths))


def _rows(file: TextFile, wanted: Wanted) -> Iterator[Row]:
    rows = _lines(file) if _one_a_line(file) else _document(file)
    top = list(islice(rows, 2))
    if len(top) == 1 and isinstance(only := top[0][1], dict):
        if is_eval_set(only):
            yield from invocations(only)
            return
        if (key := _wrapped_list(file, only, wanted)) is not None:
            top = [(f": {key} {n}", _row(value)) for n, value in enumerate(only[key], 1)]
    yield from chain(top, rows)


def _one_a_line(file: TextFile) -> bool:
    """Whether whole objects stand on the first lines, of which one may be damaged."""
    top = file.head[_skip(file.head, 0) :].split("\n", 20)[:20]
    lines = [line.rstrip() for line in top if line.strip()][:3]
    if len(lines) < 2:
        return not _fits_in_memory(file) and file.head.lstrip().startswith("{")
    whole = [line.startswith('{"') and line.endswith("}") for line in lines]
    if lines[0].startswith("[") or lines[0].endswith(("[", "{", ",", ":")):
        return whole[1:] == [True, True]  # Inside one document, a comma would part them.
    return any(whole[:2]) or all(line.startswith("{") for line in lines[:2])


def _fits_in_memory(file: TextFile) -> bool:
    return file.size <= MAX_DOCUMENT_BYTES


def _lines(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if text := line[_skip(line, 0) :].rstrip().removesuffix(","):
            try:
                row = _CROWDED if is_crowded(text) else _row(DECODER.decode(text))
            except json.JSONDecodeError as error:
                row = _invalid(error)
            except RecursionError:
                row = TOO_DEEP
            yield f":{number}", row


def _document(file: TextFile) -> Iterator[Row]:
    """Objects in a list or back to back, decoded one at a time."""
    if not _fits_in_memory(file):
        raise DataError(
            f"{file.path}: this JSON is over {MAX_DOCUMENT_BYTES // MIB} MiB; "
            "save it as JSON lines, one row a line"
        )
    if is_crowded(text := file.read(), spacing=4):
        raise DataError(f"{file.path}: {_CROWDED}")
    line, counted, position, in_list, number = 1, 0, 0, False, 0
    while (position := _skip(text, position)) < len(text):
        if text[position] == ("]" if in_list else "["):
            position, in_list = position + 1, not in_list
            continue
        breaks = text.count("\n", counted, position)
        line, counted, number = line + breaks, position, number + 1
        try:
            value, position = DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise DataError(f"{file.path}:{error.lineno}: {_invalid(error)}") from None
        except RecursionError:
            raise DataError(f"{file.path}:{line}: {TOO_DEEP}") from None
        yield f":{line}" if breaks or number == 1 else f":{line}: row {number}", _row(value)
    if in_list:
        raise DataError(f"{file.path}:{line}: the list never ends; is the file cut short?")


def _skip(text: str, position: int) -> int:
    between = _BETWEEN_ROWS.match(text, position)
    return between.end() if between else position


def _invalid(error: json.JSONDecodeError) -> str:
    fault = error.msg.removesuffix(" at")
    return f"this is not valid JSON ({fault} at column {error.colno}); mend the line"


def _row(value: Any) -> dict[str, Any] | str:
    if not isinstance(value, dict):
        return _NOT_AN_OBJECT
    scores = value.get("scores")
    if isinstance(scores, list) and "metadata" in value and all(map(_is_old_verdict, scores)):
        del value["scores"]
    return value


def _is_old_verdict(score: Any) -> bool:
    """Whether it is a result as Lake Merritt exports them."""
    return isinstance(score, dict) and "scorer_name" in score


def _wrapped_list(file: TextFile, only: dict[str, Any], wanted: Wanted) -> str | None:
    """The key of the rows, if the file's one object is a wrapper and not itself a row."""

    def parts(row: dict[str, Any]) -> set[str]:
        paths = {path for path in wanted.mapped if find(row, path) is not None}
        return (wanted.recognised(row) - {"id"}) | paths

    if wanted.names_input(only):
        return None
    lists = {
        key: [row for row in value if isinstance(row, dict)]
        for key, value in only.items()
        if isinstance(value, list) and key not in LIST_KEYS
    }
    keys = [key for key, rows in lists.items() if any(map(parts, rows))]
    if not keys and not parts(only):
        keys = [key for key, rows in lists.items() if rows or not only[key]]
    if len(keys) > 1:
        raise DataError(
            f"{file.path}: {' and '.join(map(repr, keys[:5]))} could each hold the rows; "
            "keep one list in the file"
        )
    return keys[0] if keys else None
