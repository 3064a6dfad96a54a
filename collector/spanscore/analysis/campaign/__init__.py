"""A campaign's cells side by side."""

from spanscore.analysis.campaign.report import campaign_report, plan_report

__all__ = ["campaign_report", "plan_report"]
