"""Labels as a table, which `importing` reads back whole."""

from pathlib import Path

from spanscore.evals.datasets import write_table
from spanscore.store import results
from spanscore.store.api import Store

_COLUMNS = """
    item_id, rater, task, label, note, source, chosen_by, queue, run_id, condition, stratum,
    stratum_size, drawn_until, labelled_at, subject, trace_id, session_id"""
_WANTED = """
    ($run IS NULL OR subject IN (SELECT subject FROM items WHERE run_id = $run))
    AND ($task IS NULL OR task = $task) AND ($queue IS NULL OR queue = $queue)"""


def export_labels(
    store: Store,
    path: Path,
    run_id: str | None = None,
    task: str | None = None,
    queue: str | None = None,
) -> int:
    table = store.query(
        f"SELECT {_COLUMNS} FROM labels WHERE {_WANTED} ORDER BY labelled_at",
        {"run": run_id, "task": task, "queue": queue},
        timeout=600,
    )
    write_table(path, table.column_names, results.rows(table))
    return int(table.num_rows)
