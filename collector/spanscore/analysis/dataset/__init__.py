"""From production to a test: stored traces as the cases of a dataset."""

from spanscore.analysis.dataset.choosing import Selection
from spanscore.analysis.dataset.files import append_cases, cases_in, json_lines, write_cases
from spanscore.analysis.dataset.gathering import Dataset

__all__ = ["Dataset", "Selection", "append_cases", "cases_in", "json_lines", "write_cases"]
