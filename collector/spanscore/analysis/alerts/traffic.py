"""What a rule sees: a row for each trace or session that a pack has scored."""

from dataclasses import dataclass
from typing import Any

from spanscore.evals.packs import Pack
from spanscore.evals.packs.alert import Alert
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store, among, as_list

SECOND = 10**9

_TRACE_COLUMNS = "trace_id, session_id, service, environment, start_ns"
_TRACES = f"""(
    SELECT trace_id AS unit, first_seen, {_TRACE_COLUMNS}, duration_ms, cost_usd, complete
    FROM internal.traces) USING (unit, first_seen)"""
_SESSIONS = """(
    SELECT coalesce(session_id, trace_id) AS unit, arg_max(trace_id, start_ns) AS trace_id,
        any_value(session_id) AS session_id, arg_min(service, start_ns) AS service,
        arg_min(environment, start_ns) AS environment, min(start_ns) AS start_ns,
        sum(duration_ms) AS duration_ms, sum(cost_usd) AS cost_usd, bool_and(complete) AS complete
    FROM internal.traces WHERE agent_span_count > 0 GROUP BY unit) USING (unit)"""


@dataclass(frozen=True)
class Traffic:
    """Live, a row's time is when it was scored. In history, it is when it ended."""

    store: Store
    pack: Pack
    rule: Alert
    run_ids: list[str]  # if there are none, each trace's newest scores
    live: bool

    @property
    def noun(self) -> str:
        return "session" if self.pack.select.level == "session" else "trace"

    def ask(self, query: str, after_ns: int, **more: Any) -> list[dict[str, Any]]:
        """The query reads `traffic`, which has the rows from after that time."""
        stages = [self.rule.stage] if self.rule.stage else [s.name for s in self.pack.stages]
        parameters = {"runs": as_list(self.run_ids), "pack": self.pack.name, "after": after_ns}
        parameters |= {"stages": as_list(stages), "stage_count": len(stages)}
        table = self.store.query(f"{self._with} {query}", parameters | more, timeout=120)
        return list(table.to_pylist())

    @property
    def _with(self) -> str:
        of_sessions = self.noun == "session"
        which = f"run_id IN {among('runs')}" if self.run_ids else "pack = $pack AND newest"
        ended = "start_ns::BIGINT + coalesce(duration_ms * 1e6, 0)::BIGINT"
        group = (name if name in self.rule.by else "NULL" for name in ("service", "environment"))
        return f"""
            WITH scored AS (
                SELECT {"item_id" if of_sessions else "trace_id"} AS unit, first_seen,
                    {OVERALL_SQL} AS outcome, avg(score) AS score, max(scored_ns) AS scored_ns,
                    arg_max(run_id, scored_ns) AS run_id,
                    {"count(DISTINCT stage) = $stage_count" if self.live else "true"} AS finished
                FROM internal.scores WHERE {which} AND stage IN {among("stages")}
                    {"AND scored_ns > $after::UBIGINT" if self.live else ""}
                GROUP BY unit, first_seen),
            traffic AS (
                SELECT *, {"scored_ns::BIGINT" if self.live else ended} AS time_ns,
                    json_array({", ".join(group)})::TEXT AS "group"
                FROM scored JOIN {_SESSIONS if of_sessions else _TRACES} WHERE time_ns > $after)"""
