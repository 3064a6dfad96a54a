"""The stored campaigns, newest first."""

from datetime import datetime
from typing import NamedTuple

from spanscore.store.api import Store

_CAMPAIGNS = """
SELECT campaign_id, pack, started_at, json_keys(c.cells, '$[0].variant') AS axes,
    json_array_length(c.cells)::INTEGER AS cells,
    len(list_filter(c.cells ->> '$[*].state', lambda state: state = 'done')) AS done
FROM campaigns c WHERE pack = coalesce($pack, pack) ORDER BY started_at DESC"""


class ListedCampaign(NamedTuple):
    campaign_id: str
    pack: str
    started_at: datetime
    axes: list[str]
    cells: int
    done: int


def list_campaigns(store: Store, pack: str | None = None) -> list[ListedCampaign]:
    return [ListedCampaign(**row) for row in store.query(_CAMPAIGNS, {"pack": pack}).to_pylist()]
