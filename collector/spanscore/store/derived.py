"""Writing what is worked out from spans: extraction, runs, items and scores."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import TypeVar

from spanscore.store import verdicts
from spanscore.store.api import Changes, Superseded, as_list
from spanscore.store.cursor import Cursor
from spanscore.store.revisions import near
from spanscore.store.rows import (
    AlertRow,
    CampaignRow,
    ItemRow,
    LabelRow,
    LlmCallRow,
    RunRow,
    SavedRow,
    ScoreRow,
    ToolCallRow,
    TraceRow,
)
from spanscore.store.tables import AMONG, insert, select

TraceBound = TypeVar("TraceBound", TraceRow, ToolCallRow, LlmCallRow, ItemRow, ScoreRow)
Identified = TypeVar("Identified", CampaignRow, AlertRow)

_NO_LONGER_NEWEST = "false AS newest"


class DerivedRows:
    """The derived tables, for a set of stored traces and within one transaction."""

    def __init__(self, cursor: Cursor, first_seen: Mapping[str, int]) -> None:
        self._cursor = cursor
        self._first_seen = first_seen
        # Most traces are written once. Knowing the exceptions spares the rest every DELETE.
        self._extracted = self._column("trace_id", "traces", first_seen)
        self._summed_up: set[str] = set()  # new traces, whose rows went in with their verdicts

    def sessions_touched(self, changes: Changes, trace_ids: Collection[str]) -> set[str]:
        """The keys of the sessions that these traces are in, before the changes and after."""
        keys = {
            row.session_id or row.trace_id for row in changes.traces if row.trace_id in trace_ids
        }
        if known := self._extracted.intersection(trace_ids):
            keys.update(self._column("coalesce(session_id, trace_id)", "traces", known))
        return keys

    def replace_extraction(self, changes: Changes, trace_ids: Collection[str]) -> None:
        if not (replaced := {row.trace_id for row in changes.traces}.intersection(trace_ids)):
            return
        for table in ("traces", "tool_calls", "llm_calls"):
            self._delete(table, replaced & self._extracted)
        traces = [row for row in changes.traces if row.trace_id in replaced]
        sums = verdicts.columns(
            (row.trace_id for row in traces),
            ((row.trace_id, row.pack, row.stage, row.outcome) for row in changes.scores),
        )
        first_seen = [self._first_seen[row.trace_id] for row in traces]
        insert(self._cursor, "traces", traces, first_seen=first_seen, **sums)
        self._summed_up = replaced - self._extracted
        self._insert("tool_calls", [row for row in changes.tool_calls if row.trace_id in replaced])
        self._insert("llm_calls", [row for row in changes.llm_calls if row.trace_id in replaced])

    def supersede(
        self, old: Superseded, trace_ids: Collection[str], sessions: Collection[str]
    ) -> None:
        scored = self._extracted.intersection(trace_ids)
        deletions = [("items", "run_id = ?", [old.run_id])] if old.items else []
        if old.stages is None:
            deletions.append(("scores", "run_id = ?", [old.run_id]))
        else:
            of_stages = f"run_id = ? AND stage IN {AMONG}"
            deletions.append(("scores", of_stages, [old.run_id, as_list(old.stages)]))
        for table, where, parameters in deletions:
            self._delete(table, scored, where, *parameters)
            if sessions:
                self._cursor.delete(
                    table,
                    f"{where} AND item_id IN {AMONG}",
                    [*parameters, as_list(sessions)],
                )

    def add_scores(
        self, items: list[ItemRow], scores: list[ScoreRow], outdated: Set[str], revision: int
    ) -> None:
        """Scores of `outdated` traces are not of what is stored, so they are never the newest."""
        self._insert("items", items)
        old = [row for row in scores if row.trace_id in outdated]
        self._insert("scores", old, revision=revision, newest=False)
        scores = [row for row in scores if row.trace_id not in outdated]
        stored = {row.trace_id for row in scores if row.trace_id} & self._first_seen.keys()
        if scored_before := self._column("trace_id", "scores", stored):
            again = (row for row in scores if row.trace_id in scored_before)
            keys = as_list({f"{row.trace_id}\0{row.pack}\0{row.stage}" for row in again})
            self._cursor.rewrite(
                "scores",
                _NO_LONGER_NEWEST,
                f"{self._of_traces(scored_before)} AND newest"
                f" AND concat_ws(chr(0), trace_id, pack, stage) IN {AMONG}",
                [as_list(scored_before), keys],
            )
        if of_sessions := [row for row in scores if row.session_id and not row.trace_id]:
            self._cursor.rewrite(
                "scores",
                _NO_LONGER_NEWEST,
                "trace_id IS NULL AND newest"
                f" AND concat_ws(chr(0), session_id, pack, stage) IN {AMONG}",
                [as_list({f"{row.session_id}\0{row.pack}\0{row.stage}" for row in of_sessions})],
            )
        self._insert("scores", scores, revision=revision, newest=True)
        unsure = self._first_seen.keys() - (self._summed_up - scored_before - outdated)
        verdicts.refresh(self._cursor, {id_: self._first_seen[id_] for id_ in unsure})

    def _column(self, column: str, table: str, trace_ids: Collection[str]) -> set[str]:
        if not trace_ids:
            return set()
        query = f"SELECT DISTINCT {column} FROM internal.{table} WHERE {self._of_traces(trace_ids)}"
        return {value for (value,) in self._cursor.execute(query, [as_list(trace_ids)]).fetchall()}

    def _delete(
        self, table: str, trace_ids: Collection[str], where: str = "true", *parameters: str
    ) -> None:
        if trace_ids:
            where = f"{self._of_traces(trace_ids)} AND {where}"
            self._cursor.delete(table, where, [as_list(trace_ids), *parameters])

    def _insert(self, table: str, rows: Sequence[TraceBound], **constants: int) -> None:
        first_seen = [self._first_seen.get(row.trace_id or "") for row in rows]
        more = {name: [int(value)] * len(rows) for name, value in constants.items()}
        insert(self._cursor, table, rows, first_seen=first_seen, **more)

    def _of_traces(self, trace_ids: Collection[str]) -> str:
        """It takes their ids as a parameter."""
        revisions = map(self._first_seen.__getitem__, trace_ids)
        return f"{near('first_seen', revisions)} AND trace_id IN {AMONG}"


def save_run(cursor: Cursor, run: RunRow) -> None:
    """Add a run or bring it up to date. A live run keeps the time when it first started."""
    for stored in select(cursor, "runs", RunRow, "run_id = ?", [run.run_id]):
        cursor.delete("runs", "run_id = ?", [run.run_id])
        run = stored._replace(
            finished_ns=run.finished_ns,
            summary=run.summary,
            request=run.request,
            manifest=run.manifest,
        )
    insert(cursor, "runs", [run])


def replace_by_id(cursor: Cursor, table: str, rows: Sequence[Identified]) -> None:
    """The first column is the id."""
    if by_id := {row[0]: row for row in rows}:
        where = f"{rows[0]._fields[0]} IN {AMONG}"
        cursor.delete(table, where, [as_list(by_id)])
        insert(cursor, table, list(by_id.values()))


def replace_saved(cursor: Cursor, rows: Sequence[SavedRow]) -> None:
    for kind in {row.kind for row in rows}:
        keys = as_list([row.key for row in rows if row.kind == kind])
        cursor.delete("saved", f"kind = ? AND key IN {AMONG}", [kind, keys])
    insert(cursor, "saved", [row for row in rows if row.value is not None])


def replace_labels(cursor: Cursor, rows: Sequence[LabelRow]) -> None:
    by_key = {
        "\0".join((row.subject, row.task, row.rater, row.source, row.queue)): row for row in rows
    }
    if by_key:
        key = "concat_ws(chr(0), subject, task, rater, source, queue)"
        cursor.delete("labels", f"{key} IN {AMONG}", [as_list(by_key)])
    insert(cursor, "labels", [row for row in by_key.values() if row.value is not None])


def clear_run(cursor: Cursor, run_id: str) -> None:
    with verdicts.refreshing(cursor, [run_id]):
        for table in ("items", "scores"):
            cursor.delete(table, "run_id = ?", [run_id])
