"""What a rule sees: a row for each trace or session that a pack has scored."""

from dataclasses import dataclass
from typing import Any

from spanscore.evals.packs import Pack
from spanscore.evals.packs.alert import Alert
from spanscore.evals.totals import OVERALL_SQL
from spanscore.store.api import Store, among, as_list

SECOND = 10**9
GROUPED_BY = ("service", "environment")

# Scores are committed some time after they are made, and not quite in order.
_OVERLAP_NS = 30 * SECOND
# From 2000 to 2100. Any other time is unset, or in the wrong unit.
_BELIEVABLE = f"BETWEEN {946_684_800 * SECOND} AND {4_102_444_800 * SECOND}"
_START = f"if(start_ns {_BELIEVABLE}, start_ns, NULL)::BIGINT"
_END = f"""{_START}
    + if(start_ns + duration_ms * 1e6 {_BELIEVABLE}, duration_ms * 1e6, 0)::BIGINT"""
_TRACES = f"""(
    SELECT trace_id AS unit, first_seen, trace_id, session_id, service, environment,
        {_START} AS began_ns, {_END} AS ended_ns, duration_ms, cost_usd, complete
    FROM internal.traces WHERE first_seen >= $first_seen) USING (unit, first_seen)"""
_SESSIONS = f"""(
    SELECT coalesce(session_id, trace_id) AS unit, arg_max(trace_id, start_ns) AS trace_id,
        any_value(session_id) AS session_id, arg_min(service, start_ns) AS service,
        arg_min(environment, start_ns) AS environment,
        min({_START}) AS began_ns, max({_END}) AS ended_ns,
        sum(duration_ms) AS duration_ms, sum(cost_usd) AS cost_usd, bool_and(complete) AS complete
    FROM internal.traces WHERE agent_span_count > 0 GROUP BY unit) USING (unit)"""


@dataclass(frozen=True)
class Traffic:
    """Live, a row's `time_ns` is when it was scored. In history, it is when it ended."""

    store: Store
    pack: Pack
    rule: Alert
    run_ids: list[str]  # if there are none, each trace's newest scores
    live: bool
    only_stage: str | None = None  # in place of the rule's

    @property
    def noun(self) -> str:
        return "session" if self.pack.select.level == "session" else "trace"

    @property
    def overlap_ns(self) -> int:
        """How far to look back before the last row that was seen."""
        return _OVERLAP_NS if self.live else 0

    @property
    def stages(self) -> list[str]:
        one = self.only_stage or self.rule.stage
        return [one] if one else [stage.name for stage in self.pack.stages]

    def ask(self, query: str, after_ns: int, **more: Any) -> list[dict[str, Any]]:
        """The query reads `traffic`, which has the rows from after that time, or `all_traffic`."""
        parameters = {
            "runs": as_list(self.run_ids),
            "pack": self.pack.name,
            "after": max(0, after_ns),
            "stages": as_list(self.stages),
            "counter": f"{self.pack.name}\n{self.rule.name}\n{self.only_stage or ''}\n",
        }
        parameters["first_seen"] = self._first_seen(parameters)
        table = self.store.query(f"{self._with} {query}", parameters | more, timeout=120)
        return list(table.to_pylist())

    def _first_seen(self, parameters: dict[str, Any]) -> int | None:
        """Of the oldest trace with a new score. By it, a lake reads only its latest files."""
        if not (self.live and self.store.lake() and self.noun == "trace"):
            return 0
        query = f"""SELECT min(first_seen) FROM internal.scores
            WHERE scored_ns > $after::UBIGINT AND {self._of_runs}"""
        first: int | None = self.store.query(query, parameters, timeout=120)[0][0].as_py()
        return first

    @property
    def _of_runs(self) -> str:
        return f"run_id IN {among('runs')}" if self.run_ids else "pack = $pack AND newest"

    @property
    def _with(self) -> str:
        unit, units = ("item_id", _SESSIONS) if self.noun == "session" else ("trace_id", _TRACES)
        group = (f"nullif({name}, '')" if name in self.rule.by else "NULL" for name in GROUPED_BY)
        finished = f"count(DISTINCT stage) = {len(self.stages)}" if self.live else "true"
        return f"""
            WITH scored AS (
                SELECT {unit} AS unit, first_seen, {OVERALL_SQL} AS outcome, avg(score) AS score,
                    max(scored_ns)::BIGINT AS scored_ns, arg_max(run_id, scored_ns) AS run_id,
                    {finished} AS finished
                FROM internal.scores WHERE {self._which_scores(unit)} GROUP BY unit, first_seen),
            all_traffic AS (
                SELECT *, {"scored_ns" if self.live else "ended_ns"} AS time_ns,
                    coalesce(began_ns, time_ns) AS start_ns,
                    json_array({", ".join(group)})::TEXT AS "group"
                FROM scored JOIN {units}),
            traffic AS (FROM all_traffic WHERE time_ns > $after)"""

    def _which_scores(self, unit: str) -> str:
        which = f"{self._of_runs} AND stage IN {among('stages')}"
        which += " AND first_seen >= $first_seen" * (self.noun == "trace")
        if not self.live:
            return which
        recent = f"{which} AND scored_ns > $after::UBIGINT"
        slow = any(not stage.fast for stage in self.pack.stages)
        if self.rule.type == "threshold" and slow and len(self.stages) > 1:
            # A judge's verdict can come long after those of the other stages.
            return f"{which} AND {unit} IN (SELECT {unit} FROM internal.scores WHERE {recent})"
        return recent


def counted_as(key: str) -> str:
    """SQL for the digest under which `internal.counted` has this key, for the rule that asks."""
    return f"(md5_number($counter || {key}) >> 65)::BIGINT"
