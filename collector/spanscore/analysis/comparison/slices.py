"""A slice of traffic as it is written: `KEY=VALUE`, or a SQL condition."""

import os
import re

from spanscore.evals.wording import listed
from spanscore.store.api import Store

_CONDITION = re.compile(r"[=<>]|\s(?:like|in|is|between)\s", re.IGNORECASE)
_SETTING = re.compile(r"""([\w.-]+)(\s*=\s*)(?:'([^']*)'|"([^"']*)"|([^'"=<>]+))""")
_JOINED = re.compile(r"\s(?:and|or)\s", re.IGNORECASE)
_COLUMNS = {
    **{name: name for name in ("service", "version", "environment", "name", "user_id")},
    "service.name": "service",
    "service.version": "version",
    "deployment.environment": "environment",
    "deployment.environment.name": "environment",
}


def is_slice(written: str) -> bool:
    """As against a run or a file."""
    return is_condition(written) and not os.path.isfile(written)  # noqa: PTH113 (it can raise)


def is_condition(written: str) -> bool:
    """As against a run's id."""
    return bool(_CONDITION.search(written))


def is_sql(written: str) -> bool:
    """As against `KEY=VALUE`, or a run's id."""
    return is_condition(written) and not _setting(written)


def as_sql(written: str) -> str:
    """A condition on `traces`."""
    if not (setting := _setting(written)):
        return written
    key, value = setting  # neither can hold a single quote
    if column := _COLUMNS.get(key.lower()):
        return f"{column} = '{value}'"
    if key.lower() == "model":
        return f"trace_id IN (SELECT trace_id FROM llm_calls WHERE model = '{value}')"
    path = f"""'$."{key}"'"""
    found = f"'{value}' IN (resource ->> {path}, attributes ->> {path})"
    return f"trace_id IN (SELECT trace_id FROM spans WHERE {found})"


def known_values(store: Store, written: str) -> str:
    """What to try in place of a slice that holds nothing."""
    if column := _COLUMNS.get((_setting(written) or ("", ""))[0].lower()):
        query = (
            f"SELECT {column} FROM traces WHERE {column} IS NOT NULL AND trace_id IN"
            " (SELECT trace_id FROM scores) GROUP BY ALL ORDER BY count(*) DESC, 1"
        )
        values = store.query(query, timeout=600)[0].to_pylist()
        return f"Their {column} is one of: {listed(values)}." if values else f"None has a {column}."
    query = "select service, version, count(*) from scored_traces group by all"
    return f'See what there is with: spanscore sql "{query}"'


def _setting(written: str) -> tuple[str, str] | None:
    """With spaces round the `=`, a key that may be any column of `traces` is left to SQL."""
    if not (found := _SETTING.fullmatch(written.strip())):
        return None
    key, sign, single, double, bare = found.groups()
    ours = key.lower() in (*_COLUMNS, "model") or "." in key
    if _JOINED.search(bare or "") or not (ours or (sign == "=" and bare)):
        return None
    return key, single or double or bare or ""


def usual_slices(store: Store) -> list[str]:
    """The commonest versions, environments and services of the scored traffic, as slices."""
    query = """
        SELECT key || '=' || value FROM (
            UNPIVOT (
                SELECT version, environment, service, count(*) AS traces FROM traces
                WHERE trace_id IN (SELECT trace_id FROM scores) GROUP BY ALL)
            ON version, environment, service INTO NAME key VALUE value)
        GROUP BY key, value ORDER BY key DESC, sum(traces) DESC, value LIMIT 100"""
    return list(store.query(query)[0].to_pylist())
