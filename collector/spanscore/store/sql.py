"""Users' SQL: one statement that only reads, under a time limit.

Connections have file access switched off, and callers give a read-only transaction. That still
leaves ways out (a second statement after COMMIT, `checkpoint()`, reading the store's own file),
so the statement's syntax tree is checked too.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import duckdb
import pyarrow as pa

from spanscore.errors import SqlError
from spanscore.store.cursor import Cursor

_ROWS_AT_A_TIME = 2048
MAX_LENGTH = 1_000_000
MAX_DEPTH = 200  # of brackets and signs

TABLE_FUNCTIONS = frozenset({
    "duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_types", "duckdb_views",
    "generate_series", "json_each", "json_tree", "pragma_database_size", "pragma_table_info",
    "range", "repeat", "unnest",
})  # fmt: skip
_REFUSED_FUNCTIONS = frozenset({"json_serialize_plan", "sleep_ms", "write_log"})
_WRITING_NODES = ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")
# Arrow has no form of these that reads back as what the user would expect.
_SHOWN_AS_TEXT = (
    "INTERVAL",
    "BIT",
    "BIGNUM",
    "UHUGEINT",
    "UUID",
    "TIME WITH",
    "TIME_NS",
    "VARIANT",
)
_ONLY_SELECT = "SQL is read-only: give one SELECT, DESCRIBE, SUMMARIZE or SHOW statement."
_TOO_DEEP = "The query is nested too deeply. Split it up with WITH."


def run(
    cursor: Cursor,
    text: str,
    parameters: dict[str, Any] | None = None,
    *,
    max_rows: int | None = None,
    timeout: float = 30.0,
) -> pa.Table:
    """The result of a query. Parameters that it does not mention are ignored."""
    with _guarded(cursor, text, timeout):
        relation, typed = _prepare(cursor, text, parameters, max_rows)
        return typed(relation.to_arrow_table())


def stream(
    cursor: Cursor,
    text: str,
    parameters: dict[str, Any] | None = None,
    *,
    into: IO[bytes],
    max_rows: int | None = None,
    timeout: float = 30.0,
) -> None:
    """Like `run`, but writes an Arrow stream, so that a large result is never held whole."""
    with _guarded(cursor, text, timeout):
        relation, typed = _prepare(cursor, text, parameters, max_rows)
        reader = relation.to_arrow_reader(_ROWS_AT_A_TIME)
        with pa.ipc.new_stream(into, typed(reader.schema.empty_table()).schema) as writer:
            try:
                for batch in reader:
                    writer.write_table(typed(pa.table(batch)))
            except OSError as error:  # DuckDB's own, by way of Arrow
                raise duckdb.Error(str(error)) from None


def _prepare(
    cursor: Cursor, text: str, parameters: dict[str, Any] | None, max_rows: int | None
) -> tuple[duckdb.DuckDBPyRelation, Callable[[pa.Table], pa.Table]]:
    """A checked query, and a function that gives its rows their names and types."""
    nodes = _checked_nodes(cursor, text)
    mentioned = {node["identifier"] for node in nodes if node.get("class") == "PARAMETER"}
    bound = {name: value for name, value in (parameters or {}).items() if name in mentioned}
    relation = cursor.connection.sql(_without_semicolons(text), params=bound or None)
    names, types = relation.columns, [str(type_) for type_ in relation.types]
    if any(type_.startswith(_SHOWN_AS_TEXT) for type_ in types):
        relation = relation.project(
            ", ".join(
                f"#{number}::TEXT" if type_.startswith(_SHOWN_AS_TEXT) else f"#{number}"
                for number, type_ in enumerate(types, 1)
            )
        )

    def typed(table: pa.Table) -> pa.Table:
        columns = [
            column.cast(pa.json_(column.type)) if type_ == "JSON" else column
            for column, type_ in zip(table.columns, types, strict=True)
        ]
        return pa.Table.from_arrays(columns, names=names)

    return relation if max_rows is None else relation.limit(max_rows), typed


def tables_read(cursor: Cursor, text: str) -> list[str]:
    """Each mention of a table or view in a query, leaving out its own WITH clauses."""
    with _guarded(cursor, text, 30.0):
        nodes = _checked_nodes(cursor, text)
    named = [node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"]
    own = {cte["key"].lower() for node in nodes for cte in node.get("cte_map", {}).get("map", ())}
    return [name for name in named if name not in own]


def _checked_nodes(cursor: Cursor, text: str) -> list[dict[str, Any]]:
    if len(text) > MAX_LENGTH:
        raise SqlError(f"The query is longer than the limit of {MAX_LENGTH:,} characters.")
    if re.search("[\0\ud800-\udfff]", text):
        raise SqlError("The query holds a NUL or a broken character. Write it with chr().")
    _check_depth(text)
    kinds = [statement.type for statement in cursor.connection.extract_statements(text)]
    if len(kinds) > 1 and set(kinds) == {duckdb.StatementType.SELECT}:
        raise SqlError(f"Give one statement at a time, not {len(kinds)}.")
    if kinds != [duckdb.StatementType.SELECT]:
        hint = " A PIVOT has to list its values, with IN (…)." if "pivot" in text.lower() else ""
        raise SqlError(_ONLY_SELECT + hint)
    [(serialised,)] = cursor.execute(
        "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)", [text]
    ).fetchall()
    tree = json.loads(serialised)
    if tree["error"]:
        raise SqlError(_ONLY_SELECT)
    nodes = list(_walk(tree))
    for node in nodes:
        _check(node)
    return nodes


def _check_depth(text: str) -> None:
    """DuckDB's parser takes gigabytes over a mistake inside a few thousand brackets or signs."""
    if sum(map(text.count, "(+-~")) <= MAX_DEPTH:
        return
    encoded, depths, signs = text.encode(), [0], 0
    for at, kind in duckdb.tokenize(text):
        if kind == duckdb.token_type.comment:
            continue
        if (mark := encoded[at : at + 1]) == b"(":
            depths.append(depths[-1] + signs + 1)
        elif mark == b")" and len(depths) > 1:
            depths.pop()
        signs = signs + 1 if mark in (b"+", b"-", b"~") else 0
        if depths[-1] + signs > MAX_DEPTH:
            raise SqlError(_TOO_DEEP)


def _without_semicolons(text: str) -> str:
    """A relation wraps its query in brackets, where a semicolon cannot stand."""
    encoded = bytearray(text.encode())
    for at, _ in duckdb.tokenize(text):
        if encoded[at : at + 1] == b";":
            encoded[at] = ord(" ")
    return encoded.decode().rstrip()


def _check(node: dict[str, Any]) -> None:
    type_ = str(node.get("type"))
    if type_.endswith("_NODE") and type_.startswith(_WRITING_NODES):
        raise SqlError(_ONLY_SELECT)
    if type_ == "BASE_TABLE" and any(mark in node["table_name"] for mark in "./\\"):
        raise SqlError(f"SQL cannot read files, such as {node['table_name']!r}. Try SHOW TABLES.")
    if type_ == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "").lower()
        if name not in TABLE_FUNCTIONS:
            raise SqlError(
                f"SQL cannot call {name}(): it is read-only, and cannot read files. "
                f"The table functions that it can call are {', '.join(sorted(TABLE_FUNCTIONS))}."
            )
    if type_ == "FUNCTION" and (name := node["function_name"].lower()) in _REFUSED_FUNCTIONS:
        raise SqlError(f"SQL cannot call {name}(): it is read-only, and cannot read files.")


def _walk(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


@contextmanager
def _guarded(cursor: Cursor, text: str, seconds: float) -> Iterator[None]:
    """Limits a query's time, and puts its errors into words."""
    timer = threading.Timer(seconds, cursor.interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise SqlError(
            "The query ran out of memory. Narrow it, or raise SPANSCORE_MEMORY_LIMIT."
        ) from None
    except duckdb.FatalException:
        raise
    except RecursionError:
        raise SqlError(_TOO_DEEP) from None
    except duckdb.Error as error:
        if cursor.is_interrupted:
            raise SqlError(
                f"The query was stopped after {seconds:g} s. Narrow it, for example by start_time."
            ) from None
        misquoted = re.search(r'column "(.+?)" (was )?not found', str(error))
        hint = "\nText takes single quotes." if misquoted and f'"{misquoted[1]}"' in text else ""
        raise SqlError(f"{error}{hint}") from None
    except RuntimeError as error:
        if "interrupted" in str(error):  # DuckDB's word for Ctrl-C
            cursor.interrupt()
            raise KeyboardInterrupt from None
        raise
    finally:
        timer.cancel()
