"""What the tests of the pages share."""

import time
from itertools import count
from pathlib import Path

from tests.support import missing, span

HOSTILE = """<img src=x onerror="document.title='run'"></pre><script>1</script>{{7*7}}&amp;'"""
BIG = 2**63 - 1
AXE = Path(__file__).parent / "js/node_modules/axe-core/axe.min.js"

trace_numbers = count(1)


def turn(question, *, text="fine", error=None):
    """A trace that has just ended: an agent, and under it a tool."""
    now = time.time_ns()
    fields = {"trace": next(trace_numbers), "start_ns": now - 10**9, "end_ns": now}
    said = {"input.value": question, "output.value": text}
    agent = {"openinference.span.kind": "AGENT", "session.id": text, **said}
    tool = {"openinference.span.kind": "TOOL", "input.value": text, text: text, "count": BIG}
    status = {"status": "ERROR", "status_message": error} if error else {}
    return [
        span(1, None, agent, name=text, **fields),
        span(2, 1, tool, name=text, **fields, **status),
    ]


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def assert_sound(page):
    """No user's text became markup, and axe finds nothing serious, in light or in dark."""
    assert page.locator("img[src=x], body script:not([src])").count() == 0
    page.evaluate(AXE.read_text() if AXE.exists() else missing("axe-core, from npm"))
    for scheme, only in (("light", None), ("dark", ["color-contrast"])):
        page.emulate_media(color_scheme=scheme)
        options = {"resultTypes": ["violations"], "preload": False}
        found = page.evaluate("o => axe.run(o)", options | ({"runOnly": only} if only else {}))
        serious = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
        assert [(one["id"], node["html"]) for one in serious for node in one["nodes"]] == []
    page.emulate_media(color_scheme="light")
