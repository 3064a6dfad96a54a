"""What can be wrong with a pack's `alerts` before any traffic comes."""

from datetime import UTC, datetime

from spanscore.errors import SqlError
from spanscore.evals.packs.alert import Alert
from spanscore.evals.packs.confinement import refuse_deed
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.packs.stage_names import check_stage_name

MAX_ALERTS = 50


def check_alerts(document: Document, spec: PackSpec, *, confined: bool) -> None:
    names = [rule.name for rule in spec.alerts]
    if len(names) > MAX_ALERTS:
        document.problem(("alerts",), f"more than {MAX_ALERTS} alerts; split the pack")
    for place, rule in enumerate(spec.alerts[:MAX_ALERTS]):
        at = ("alerts", place)
        if names.index(rule.name) != place:
            document.problem((*at, "name"), f"another alert is also {rule.name!r}")
        if rule.stage:
            check_stage_name(document, spec, (*at, "stage"), rule.stage)
        if rule.webhook and confined:
            refuse_deed(document, (*at, "webhook"), "send data to an address")
        if rule.sql and (problem := _problem_with_sql(rule)):
            document.problem((*at, "sql"), f"sql: {problem}")


def _problem_with_sql(rule: Alert) -> str | None:
    from spanscore.store.sharing import scratch_store  # DuckDB is large

    with scratch_store() as empty:
        try:
            table = empty.query(rule.query, {"now": datetime.now(UTC)}, max_rows=1, timeout=5)
        except SqlError as error:
            return " ".join(str(error).partition("\n\nLINE")[0].split())
    if lacking := [column for column in rule.by if column not in table.column_names]:
        return f"to be kept apart by {lacking[0]}, it has to give a column of that name"
    if rule.query != (rule.sql or "").rstrip("; \n") and str(table.schema.types[0]) != "bool":
        return "a condition gives true or false; compare it to something"
    return None
