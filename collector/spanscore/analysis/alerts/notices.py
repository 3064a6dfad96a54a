"""An alert as others are told of it: as plain data, and as a message for Slack."""

import json
from collections.abc import Callable
from html import escape
from typing import Any

from spanscore.analysis.alerts.findings import NAME_WIDTH, moment
from spanscore.analysis.reports.text import one_line
from spanscore.store.rows import AlertRow

# The address of a trace's page, or with None that of the alerts.
Address = Callable[[str | None], str]

_SLACK_TEXT = 2900  # it refuses a block of over 3,000 characters


def as_data(alert: AlertRow) -> dict[str, Any]:
    """With the columns of the view `alerts`."""
    own = {name: value for name, value in alert._asdict().items() if not name.endswith("_ns")}
    times = {"since": alert.since_ns, "fired_at": alert.fired_ns, "resolved_at": alert.resolved_ns}
    return {
        "status": status(alert),
        **own,
        "details": json.loads(alert.details),
        **{name: moment(time).isoformat() if time else None for name, time in times.items()},
    }


def status(alert: AlertRow) -> str:
    return "resolved" if alert.resolved_ns else "firing"


def title(alert: AlertRow) -> str:
    names = filter(None, (alert.service, alert.environment))
    where = ", ".join(one_line(name, NAME_WIDTH) for name in names)
    return f"{alert.pack}/{alert.name}" + (f" ({where})" if where else "")


def sentence(alert: AlertRow) -> str:
    return f"{status(alert).title()}: {title(alert)}. {alert.resolution or alert.message}"


def generic(alert: AlertRow, address: Address) -> dict[str, Any]:
    data = as_data(alert)
    examples = list(map(address, data["details"].get("examples", ())))
    return data | {"url": address(None), "example_urls": examples}


def slack(alert: AlertRow, address: Address) -> dict[str, Any]:
    """Users' text goes where Slack reads no markup, so it can mention nobody."""
    data, said = generic(alert, address), one_line(sentence(alert), _SLACK_TEXT)
    links = {"Open the alerts": data["url"]}
    if not alert.resolved_ns:
        links |= {f"Example {n}": link for n, link in enumerate(data["example_urls"], 1)}
    linked = " · ".join(f"<{escape(link, quote=False)}|{words}>" for words, link in links.items())
    return {
        "text": escape(one_line(said, _SLACK_TEXT // len("&amp;")), quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": said, "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": linked, "verbatim": True}},
        ],
    }
