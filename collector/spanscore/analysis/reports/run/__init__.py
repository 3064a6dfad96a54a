"""The report of one run: in full, and as short as a terminal or a pull request wants it."""

from spanscore.analysis.reports.run.editions import pull_request_report, run_report, terminal_report

__all__ = ["pull_request_report", "run_report", "terminal_report"]
