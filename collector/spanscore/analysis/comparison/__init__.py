"""Two runs, or two slices of traffic: what differs, and how sure that is."""

from spanscore.analysis.comparison.findings import compare
from spanscore.analysis.comparison.report import comparison_report
from spanscore.analysis.comparison.sides import read_sides

__all__ = ["compare", "comparison_report", "read_sides"]
