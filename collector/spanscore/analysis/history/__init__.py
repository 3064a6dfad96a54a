"""A pack's scores over time: what changed, what keeps failing, and which judges waver."""

from spanscore.analysis.history.following import History, pack_history
from spanscore.analysis.history.report import history_report

__all__ = ["History", "history_report", "pack_history"]
