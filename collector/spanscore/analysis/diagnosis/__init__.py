"""Why runs' items failed: the causes, what sets those items apart, and what to test next."""

from spanscore.analysis.diagnosis.examining import Diagnosis, diagnose_runs
from spanscore.analysis.diagnosis.report import diagnosis_report

__all__ = ["Diagnosis", "diagnose_runs", "diagnosis_report"]
