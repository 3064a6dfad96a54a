import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from spanscore.evals.rows import trace_row
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.web import formats
from spanscore.web.dashboards.spec import Dashboard, fill, load_builtin
from spanscore.web.dashboards.time_range import DAY, HOUR, MINUTE, TimeRange, choose_range
from tests.support import ROOT, span

NOW = datetime(2026, 10, 1, 12, 0, 30, tzinfo=UTC)
SECOND, YEAR = timedelta(seconds=1), 365 * DAY
LAST_HOUR = TimeRange.covering(NOW - HOUR, NOW)
AGENT = {"openinference.span.kind": "AGENT"}


@pytest.fixture
def store():
    with closing(LocalStore(None)) as store:
        yield store


def add(store, ages, attributes=AGENT, first=1):
    spans = []
    for number, age in enumerate(ages, first):
        start = int((NOW - age).timestamp()) * 10**9
        spans.append(span(1, None, attributes, trace=number, start_ns=start, end_ns=start + 10**9))
    rows = [trace_row(Trace(Batch([one]))) for one in spans]
    store.save(Changes(adopt=Batch(spans), traces=rows))


def burst(age, count=20, step=5 * SECOND):
    return [age + number * step for number in range(count)]


@pytest.mark.parametrize(
    ("shown", "left_out"),
    [
        pytest.param(burst(SECOND), [], id="live"),
        pytest.param(burst(YEAR), [], id="last year's file"),
        pytest.param([YEAR], [], id="one old trace"),
        pytest.param(burst(-YEAR), [], id="a file from the future"),
        pytest.param(burst(SECOND), [50 * YEAR, 3 * HOUR, -20 * MINUTE, -YEAR], id="live, strays"),
        pytest.param(burst(YEAR), [50 * YEAR, 30 * DAY, -500 * YEAR], id="a file, strays"),
        pytest.param(burst(YEAR, 2), [50 * YEAR], id="two traces and a stray"),
        pytest.param(burst(SECOND, 3), burst(YEAR), id="live after a file"),
        pytest.param(burst(YEAR) + burst(YEAR + DAY), [], id="a file of two days"),
        pytest.param(burst(YEAR, step=DAY), [50 * YEAR], id="one a day, long ago"),
        pytest.param(burst(HOUR, 7, DAY), [9 * DAY], id="one a day, still"),
        pytest.param(burst(SECOND, 49, HOUR / 2), burst(25 * HOUR, 48, HOUR / 2), id="nonstop"),
    ],
)
def test_the_default_range_fits_the_data(store, shown, left_out):
    add(store, shown + left_out)
    add(store, [0 * SECOND], {}, first=1000)  # a health check has no say
    fitted = choose_range(store, "fit", NOW)
    assert [age for age in shown + left_out if fitted.start <= NOW - age < fitted.end] == shown
    assert fitted.end - fitted.start < 1.2 * max(max(shown) - min(shown), MINUTE)
    assert 25 < (fitted.end - fitted.start) / fitted.bucket < 75
    everything = choose_range(store, "all", NOW)
    assert all(everything.start <= NOW - age < everything.end for age in shown + left_out)


def overview(store):
    filled = fill(load_builtin("overview"), store, LAST_HOUR)
    assert [each.error for each in filled if each.error] == []
    return {each.panel.title: each.content for each in filled}


def test_unknown_is_not_zero_and_a_partial_total_says_so(store):
    model = {"openinference.span.kind": "LLM"}
    add(store, [MINUTE], model)
    panels = overview(store)
    assert panels["Totals"][-1] == ("Cost", "–", "unknown for 1 of the traces")
    assert panels["Totals"][0].value.pass_rate is None
    assert panels["Cost"] is panels["Tokens"] is None

    add(store, [MINUTE], model | {"llm.cost.total": 0.0000123}, first=2)
    assert overview(store)["Totals"][-1] == ("Cost", "$0.0000123", "unknown for 1 of the traces")


def test_plain_traces_stay_out(store):
    add(store, [MINUTE, 2 * MINUTE])
    add(store, [MINUTE], {}, first=3)
    panels = overview(store)
    assert len(panels["Latest traces"]) == 2
    assert panels["Traffic"]["series"][-1]["values"] == [1, 1]


@pytest.mark.parametrize(
    ("type_", "sql", "error"),
    [
        ("bars", "SELECT nonsense FROM traces", "nonsense"),
        ("bars", "DELETE FROM internal.spans", "read-only"),
        ("bars", "SELECT 'noon' AS time, 1 AS n", "time: input should be a valid datetime"),
        ("lines", "SELECT now(), 'many' AS n", "n: input should be a valid number"),
        ("lines", "SELECT now(), range FROM range(2000)", "over 1,000 rows"),
        ("outcomes", "SELECT 1 AS passed", "failed: field required"),
        ("traces", "SELECT 1 AS n", "trace_id: field required"),
    ],
)
def test_a_broken_panel_gives_its_error_and_spares_the_rest(store, type_, sql, error):
    panels = [
        {"title": "Broken", "type": type_, "sql": sql},
        {"title": "Sound", "type": "figures", "sql": "SELECT 9007199254740993 AS n;"},
    ]
    broken, sound = fill(Dashboard(title="Mine", panels=panels), store, LAST_HOUR)
    assert error in broken.error
    assert sound.content == [("n", "9,007,199,254,740,993", None)]


def test_the_documented_panel_works(store):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/dashboard.md").read_text(), re.S)
    add(store, [MINUTE], {"openinference.span.kind": "LLM", "llm.cost.total": 0.25})
    [filled] = fill(Dashboard.model_validate(yaml.safe_load(example)), store, LAST_HOUR)
    assert filled.content["series"] == [{"name": "cost", "values": [0.25], "labels": ["$0.250"]}]


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "usd", "$0.00"),
        (1234.5, "usd", "$1,234.50"),
        (0.042, "ms", "42 µs"),
        (812.4, "ms", "812 ms"),
        (90_000, "ms", "1.50 min"),
        (float("nan"), "number", "–"),
    ],
)
def test_values_are_shown_with_their_unit(value, unit, text):
    assert formats.show(value, unit) == text


def test_a_rate_is_never_rounded_to_all_or_none():
    shares = [0, 0.00002, 0.857, 0.99996, 1]
    assert list(map(formats.percent, shares)) == ["0%", "0.002%", "85.7%", "99.996%", "100%"]
