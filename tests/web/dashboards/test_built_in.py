from dataclasses import replace

import pytest

from spanscore.stats.intervals import clustered_wilson, wilson
from spanscore.store.api import Changes
from spanscore.store.rows import EvalCallRow
from spanscore.web.dashboards.catalogue import BUILT_IN, built_in
from spanscore.web.dashboards.census import take_census
from spanscore.web.dashboards.scope import Choice
from spanscore.web.dashboards.time_range import MINUTE
from tests.web.dashboards.stores import AGENT, NOW, add, behind, panels_of, score
from tests.web.support import HOSTILE

MODEL = {"openinference.span.kind": "LLM"}


def points(chart, name):
    [series] = [series for series in chart["series"] if series["name"] == name]
    return series["points"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_panel_runs_on_an_empty_store(source, name):
    assert built_in(name).problem is None
    assert len(panels_of(source, name)) == len(built_in(name).panels) > 5


def test_unknown_is_not_zero_and_a_partial_total_says_so(store, source):
    add(store, [MINUTE], MODEL)
    panels = panels_of(source)
    assert panels["Totals"][-1][:3] == ("Cost", "–", "unknown for 1 of the traces")
    assert panels["Totals"][0].value.value is None
    assert panels["Cost"] is panels["Tokens"] is None

    add(store, [MINUTE], MODEL | {"llm.cost.total": 0.0000123}, first=2)
    assert panels_of(source)["Totals"][-1][1:3] == ("$0.0000123", "unknown for 1 of the traces")


def test_a_plain_trace_stays_out_unless_a_pack_scored_it(store, source):
    add(store, [MINUTE])
    add(store, [MINUTE, MINUTE], {}, first=2)
    store.save(Changes(scores=[score(2, "skipped"), score(3, "failed")]))
    panels = panels_of(source)
    assert panels["Pass rate by stage"][0].value.counts["skipped"] == 0
    assert [int(line.trace_id, 16) for line in panels["Latest traces"]] == [1, 3]
    assert [line.outcome for line in panels["Latest traces"]] == [None, "failed"]
    assert behind(store, points(panels["Traffic"], "failed")[0]["url"]) == [3]
    assert take_census(source).counts["plain"] == 1


def test_a_part_of_a_bar_leads_to_its_own_traces_under_the_filters(store, source):
    add(store, [MINUTE, MINUTE, 30 * MINUTE], service=HOSTILE)
    add(store, [MINUTE], first=4)
    outcomes = {1: "failed", 2: "passed", 3: "failed", 4: "failed"}
    store.save(Changes(scores=[*map(score, outcomes, outcomes.values()), score(1, "error", "b")]))
    filtered = replace(source, scope=replace(source.scope, filters={"service": HOSTILE}))
    panels = panels_of(filtered)
    assert panels["Totals"][0].value.counts == {"passed": 1, "failed": 2, "error": 0, "skipped": 0}
    assert [behind(store, one["url"]) for one in points(panels["Traffic"], "failed")] == [[3], [1]]
    assert take_census(filtered).choices["service"] == [HOSTILE, "shop"]


def test_a_range_that_ends_inside_a_bucket_still_has_room_for_its_bar(store, source):
    add(store, [MINUTE / 4])
    scope = Choice(end=NOW.isoformat()).resolve(store)
    chart = panels_of(replace(source, scope=scope))["Traffic"]
    assert chart["end"] == points(chart, "unscored")[0]["time"] + chart["bucket"]


def test_scores_of_one_trace_or_session_do_not_count_as_independent(store, source):
    add(store, [MINUTE] * 4, AGENT | {"session.id": "talk"})
    outcomes = {1: "passed", 2: "passed", 3: "passed", 4: "failed"}
    spans = [
        score(trace, outcome, "spans", span_id=f"{number:016x}")
        for trace, outcome in outcomes.items()
        for number in range(10)
    ]
    whole = score(None, "failed", "whole", item_id="talk", session_id="talk")
    store.save(Changes(scores=[*spans, *map(score, outcomes, outcomes.values()), whole]))
    rates = {entry.name: entry.value for entry in panels_of(source)["Pass rate by stage"]}
    assert rates["polite"].interval == wilson(3, 4)
    assert rates["spans"].counts == {"passed": 30, "failed": 10, "error": 0, "skipped": 0}
    assert rates["spans"].interval == pytest.approx(clustered_wilson([(10, 10)] * 3 + [(0, 10)]))
    assert rates["spans"].interval[0] < wilson(30, 40)[0] - 0.2
    assert rates["whole"].counts["failed"] == 1


def test_quality_by_version_and_by_reason(store, source):
    add(store, [20 * MINUTE] * 2)
    add(store, [MINUTE] * 2, first=3, version="2.0")
    failures = [score(trace, "failed", reason=f"Took {trace} steps.") for trace in (3, 4)]
    capped = score(1, "skipped", "judge", skipped_for="cap", reason="Over the cap.")
    store.save(Changes(scores=[score(1, "passed"), score(2, "passed"), *failures, capped]))
    panels = panels_of(source, "quality")
    versions = panels["Pass rate by version"]
    assert [(one.name, one.value.value) for one in versions] == [("2.0", 0), ("No version", 1)]
    assert behind(store, source.scope.traces_url(versions[1].link)) == [1, 2]
    assert [one.value.value for one in panels["Failing stages by version"]] == [0, 1]
    assert [one[:2] for one in panels["Why stages fail"]] == [("Took 3 steps.", "2")]
    passing = points(panels["Traces that pass"], "pass rate")
    assert [one["interval"] for one in passing] == [wilson(2, 2), wilson(0, 2)]
    assert behind(store, points(panels["Failures by stage"], "polite")[0]["url"]) == [3, 4]
    [row] = panels["Scores with no verdict"].rows
    assert (row[2].value, behind(store, row[0].url)) == ("spending cap", [1])


def test_a_reason_leads_to_the_traces_that_failed_for_it(store, source):
    add(store, [MINUTE] * 3)
    reasons = {1: f"1 {HOSTILE}", 2: "Rude.", 3: f"30 {HOSTILE}"}
    store.save(Changes(scores=[score(n, "failed", reason=text) for n, text in reasons.items()]))
    found = panels_of(source, "quality")["Why stages fail"]
    assert [behind(store, source.scope.traces_url(one.link)) for one in found] == [[1, 3], [2]]


def test_tools_models_and_users_lead_to_their_traces_whatever_they_are_called(store, source):
    tool = {"openinference.span.kind": "TOOL", "tool.name": HOSTILE}
    add(store, [MINUTE], tool, status="ERROR", status_message="Full.")
    add(store, [MINUTE], tool, first=2)
    add(store, [MINUTE], tool | {"tool.name": "other"}, first=3, status="ERROR")
    model = MODEL | {"llm.model_name": HOSTILE, "llm.cost.total": 0.5, "user.id": HOSTILE}
    add(store, [MINUTE], model, first=4)

    tools = panels_of(source, "tools")
    name, calls, failed, share, *_ = tools["Tools"].rows[0]
    assert (name.value, calls.value, failed.value, share.value) == (HOSTILE, "2", "1", "50.0%")
    assert (behind(store, name.url), behind(store, failed.url)) == ([1, 2], [1])
    assert behind(store, points(tools["Failed calls by tool"], HOSTILE)[0]["url"]) == [1]
    assert tools["Latest failed calls"][0].note == "Full."

    cost = panels_of(source, "cost")
    [spent] = points(cost["Cost by model"], HOSTILE)
    assert (spent["label"], behind(store, spent["url"])) == ("$0.500", [4])
    assert behind(store, source.scope.traces_url(cost["Costliest users"][0].link)) == [4]


def test_the_judges_errors_and_spend_lead_to_traces_of_any_age(store, source):
    add(store, [9000 * MINUTE] * 2)
    call = EvalCallRow._make([None] * len(EvalCallRow._fields))._replace(
        **dict.fromkeys(("run_id", "stage", "item_id", "model", "endpoint", "cache_key"), "x"),
        trace_id=f"{1:032x}", repeat=0, cached=False, started_ns=int(NOW.timestamp()) * 10**9,
    )  # fmt: skip
    calls = [
        call._replace(cost_usd=0.25),
        call._replace(cost_usd=0.25, cached=True),
        call._replace(error="Timed out.", trace_id=f"{2:032x}"),
    ]
    store.save(Changes(eval_calls=calls))
    panels = panels_of(source, "collector")
    totals = {figure.name: figure.value for figure in panels["Totals"]}
    assert [totals[f"Judge {name}"] for name in ("calls", "errors", "spend")] == [
        "3",
        "1",
        "$0.250",
    ]
    assert behind(store, points(panels["Judge calls"], "error")[0]["url"]) == [2]
    assert panels["Judges"].rows[0][-1].value == "Timed out."


def test_one_trace_that_fails_often_leaves_room_for_the_other_failures(store, source):
    add(store, [MINUTE, 2 * MINUTE])
    often = [score(1, "failed", span_id=f"{number:016x}") for number in range(1, 8)]
    store.save(Changes(scores=[*often, score(1, "error", "judge"), score(2, "error")]))
    lines = panels_of(source)["Latest failures"]
    assert [(int(one.trace_id, 16), one.outcome, one.facts["stage"]) for one in lines] == [
        (1, "failed", "polite +7"),
        (2, "error", "polite"),
    ]
