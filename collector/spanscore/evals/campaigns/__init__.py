"""Campaigns: one ordinary run for each cell of a pack's matrix."""

from spanscore.evals.campaigns.plan import with_suite
from spanscore.evals.campaigns.runner import CampaignRunner
from spanscore.evals.campaigns.state import Campaign, Cell, campaign_to_resume, stored_campaign

__all__ = [
    "Campaign",
    "CampaignRunner",
    "Cell",
    "campaign_to_resume",
    "stored_campaign",
    "with_suite",
]
