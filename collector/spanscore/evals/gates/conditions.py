"""A gate's SQL conditions, which see the rows of their own run alone."""

from spanscore.errors import SqlError
from spanscore.evals.gates.verdict import Check
from spanscore.store.api import Store

_SCORES = ("scores", "latest_scores", "scored_traces", "scored_spans", "scored_sessions")
_OWN = (*_SCORES, "items", "eval_calls")
_OF_ITS_TRACES = ("traces", "spans", "logs", "tool_calls", "llm_calls")
_ITS_TRACES = "trace_id IN (SELECT trace_id FROM items)"
_VIEWS = ", ".join(
    [
        *(f"{view} AS (FROM main.{view} WHERE run_id = $run_id)" for view in _OWN),
        *(f"{view} AS (FROM main.{view} WHERE {_ITS_TRACES})" for view in _OF_ITS_TRACES),
        "sessions AS (FROM main.sessions WHERE session_id IN (SELECT session_id FROM items))",
    ]
)


def condition(store: Store, run_id: str, text: str) -> Check:
    name = f"SQL {' '.join(text.split())}"
    try:
        holds, unknown = _ask(store, run_id, text)
    except SqlError as error:
        return Check(name, None, f"{name} could not be run: {str(error).splitlines()[0]}")
    if holds is False:
        return Check(name, False, f"{name} does not hold.")
    if holds is None or unknown:
        return Check(name, None, f"{name} gives NULL, which is neither true nor false.")
    return Check(name, True, f"{name} holds.")


def try_out(store: Store, text: str) -> None:
    """Raises SqlError for a condition that no run could meet or fail."""
    try:
        _ask(store, "", text)
    except SqlError as error:
        problem = str(error).partition("\n\nLINE")[0]
        raise SqlError(f"The gate's condition {text!r} cannot be used: {problem}") from None


def _ask(store: Store, run_id: str, text: str) -> tuple[bool | None, bool | None]:
    """One shape serves a query, an aggregate over `scores`, and a condition on each score."""
    table = store.query(
        f"WITH {_VIEWS} SELECT bool_and(holds::BOOLEAN), bool_or(holds IS NULL),"
        f" typeof(any_value(holds)) FROM (SELECT ({text.rstrip().rstrip(';')}\n) AS holds"
        " FROM scores)",
        {"run_id": run_id},
        timeout=600,
    )
    holds, unknown, kind = (column[0].as_py() for column in table.columns)
    if kind != "BOOLEAN":
        raise SqlError(f"It gives {kind}, where true or false is wanted. Compare it to something.")
    return holds, unknown
