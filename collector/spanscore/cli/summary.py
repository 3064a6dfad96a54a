"""A run, as `run` and `show` print it."""

from spanscore.analysis.reports.run import terminal_report
from spanscore.cli.reporting import deliver
from spanscore.store.api import Store


def print_run(store: Store, run_id: str, *, as_json: bool) -> None:
    deliver(terminal_report(store, run_id), as_json=as_json)
