"""A secret in every place that telemetry has, and a search of everything that a store holds."""

import json

from spanscore.trace.privacy import Privacy
from tests.agents import KIND, agent, llm, log
from tests.support import span

BY_PATTERN, BY_KEY = "sk-zq7Secret0123456789", "zq7 opensesame"
SIGN = "zq7"  # in both, and in nothing else
PATTERN = r"sk-\w{16,}"
FLAGS = ("--redact-key", "password", "--redact-pattern", PATTERN)
RULES = Privacy(["password"], [PATTERN], salt="salt")

SAID = f"My key is {BY_PATTERN} today."
BOTH = {"note": SAID, "db.password": BY_KEY}


def leaky(trace=1):
    """The spans and the log records of one trace."""
    event = {"name": SAID, "time_unix_nano": 1, "attributes": BOTH}
    link = {"trace_id": "ab" * 16, "span_id": "cd" * 8, "attributes": BOTH}
    origin = {
        "resource": json.dumps({"service.name": "shop", **BOTH}),
        "scope": json.dumps({"name": "test", "attributes": BOTH}),
    }
    asked = {"input.value": SAID, "session.id": BY_PATTERN, BY_PATTERN: 1, "list": [SAID], **BOTH}
    call = {
        KIND: "TOOL",
        "tool.name": "log_in",
        "input.value": json.dumps({"user": "ann", "password": BY_KEY}),
        "output.value": json.dumps({"body": json.dumps(BOTH)}),
    }
    spans = [
        agent(trace, SAID, more=asked, trace_state=f"a={BY_PATTERN}", **origin),
        llm(trace, name=SAID, events=json.dumps([event]), links=json.dumps([link])),
        span(3, 1, call, trace=trace, start=30, status="ERROR", status_message=SAID),
    ]
    return spans, [log(trace, json.dumps(BOTH))._replace(attributes=json.dumps(BOTH), **origin)]


def everything(store):
    """Each table's rows as text, by its name."""
    names = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'internal'"
    tables = store.query(names)[0].to_pylist()
    assert {"spans", "scores", "eval_calls", "saved"} <= set(tables)
    return {name: str(store.query(f"FROM internal.{name}").to_pylist()) for name in tables}


def holders(store, secret=SIGN):
    return [name for name, rows in everything(store).items() if secret in rows]
