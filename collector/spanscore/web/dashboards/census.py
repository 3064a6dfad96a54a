"""What a dashboard's heading says: the traces that it leaves out, and the filters' values."""

from typing import Any, NamedTuple

from spanscore.store.views import OF_INTEREST
from spanscore.web.dashboards.filling import Source
from spanscore.web.dashboards.relations import FILTERED, FILTERS

MAX_CHOICES = 200

_GROUPS = f"""
SELECT {", ".join(FILTERS)}, content_gap, count(*) AS traces, CASE
    WHEN NOT coalesce({FILTERED}, false) THEN 'filtered'
    WHEN NOT {OF_INTEREST} THEN 'plain'
    WHEN start_time IS NULL THEN 'untimed'
    WHEN start_time < $start OR start_time >= $end THEN 'outside'
    ELSE 'shown' END AS place
FROM internal.traces WHERE first_seen >= $first_seen GROUP BY ALL ORDER BY max(start_time) DESC"""


class Census(NamedTuple):
    counts: dict[str, int]
    choices: dict[str, list[str]]  # those seen last, if there are too many
    gaps: list[tuple[str, int]]  # what to do about missing content, and for how many traces


def take_census(source: Source) -> Census:
    """Of a lake, it takes in only what has arrived since the range began."""
    groups: list[dict[str, Any]] = source.store.query(_GROUPS, source.parameters).to_pylist()
    counts = dict.fromkeys(("filtered", "plain", "untimed", "outside", "shown"), 0)
    gaps: dict[str, int] = {}
    for group in groups:
        counts[group["place"]] += group["traces"]
        if group["place"] == "shown" and (advice := group["content_gap"]):
            gaps[advice] = gaps.get(advice, 0) + group["traces"]
    if source.store.lake():
        counts["outside"] = 0
    choices = {}
    for name in FILTERS:
        seen = dict.fromkeys([source.scope.filters.get(name), *(group[name] for group in groups)])
        choices[name] = sorted([value for value in seen if value][:MAX_CHOICES])
    return Census(counts, choices, sorted(gaps.items(), key=lambda gap: -gap[1])[:3])
