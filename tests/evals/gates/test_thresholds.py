import json

import pytest

from spanscore import SpanscoreError, evaluate
from tests.agents import agent, llm, write_pack, write_traces
from tests.command import command


def said(run):
    return " ".join(run["gate"]["reasons"])


@pytest.mark.parametrize(
    ("gate", "items", "code", "reason"),
    [
        ({"stages": {"first": {"min_pass_rate": 1}}}, "pf pf", 0, "2 of 2 scores of 'first'"),
        ({"stages": {"second": {"min_pass_rate": 0.6}}}, "pf pp", 1, "below the minimum of 60%"),
        ({"stages": {"first": {"min_pass_rate": 1}}}, "pp ep", 3, "1 had errors"),
        ({"stages": {"first": {"min_pass_rate": 1}}}, "ps pe", 0, "meets"),
        ({"stages": {"second": {"min_pass_rate": 0}}}, "ps ps", 3, "were skipped"),
        ({"stages": {"first": {"min_mean": 0.15}}}, "1p 2p", 0, "is 0.15, which meets"),
        ({"stages": {"first": {"min_mean": 0.5}}}, "4p ep", 3, "1 score unknown"),
        ({"stages": {"first": {"min_mean": 0.8}}}, "4p ep", 1, "below"),
        ({"min_mean": 0.5}, "28 46", 0, "mean score is 0.5"),
        ({"min_mean": 0.51}, "28 46", 1, "below"),
        ({"sql": "count(*) filter (outcome = 'failed') < 2"}, "pf pp", 0, "holds"),
        ({"sql": "count(*) filter (outcome = 'failed') < 2"}, "pf fp", 1, "does not hold"),
        ({"sql": "outcome = 'passed' or stage = 'second' -- each"}, "pf fp", 1, "does not hold"),
        ({"sql": ["select max(length(output)) = 2 from items;"]}, "pf pp", 0, "holds"),
        ({"sql": "select max(cost_usd) < 1 from items"}, "pp", 3, "NULL"),
        ({"max_cost_usd": 1}, "pp", 3, "1 item had no known cost"),
    ],
)
def test_each_kind_of_check(suite, gate, items, code, reason):
    suite.pack(2).run("ffff ffff ffff")  # an earlier run in the store, which no check may see
    assert reason in said(suite.pack(2, gate=gate).run(items, expect=code))


@pytest.mark.parametrize(
    ("gate", "problem"),
    [
        ({"stages": {"frist": {"min_mean": 1}}}, "did you mean 'first'"),
        ({"sql": "select count(*) from scores"}, "true or false"),
        ({"sql": "outcom = 'passed'"}, "outcom"),
        ({"sql": "true) as holds from scores); drop table x; --"}, "cannot be used"),
    ],
)
def test_a_mistake_in_the_gate_shows_before_anything_is_scored(suite, gate, problem):
    suite.run("p")
    assert problem in suite.pack(gate=gate).attempt("p", expect=2).stderr
    assert command("sql", "select count(*) from runs", "--format", "csv").stdout.endswith("\n1\n")


@pytest.mark.parametrize(
    ("gate", "passed"),
    [
        ({"max_seconds": 3}, True),
        ({"max_seconds": 2.9}, False),
        ({"max_p95_seconds": 2.9}, True),
        ({"max_p95_seconds": 2}, False),
        ({"max_cost_usd": 0.5}, True),
        ({"max_cost_usd": 0.49}, False),
        ({"max_mean_cost_usd": 0.17}, True),
        ({"max_mean_cost_usd": 0.16}, False),
    ],
)
def test_limits_on_time_and_cost(tmp_path, gate, passed):
    priced = '{"openinference.span.kind":"LLM","llm.cost.total":0.25}'
    spans = [agent(n, end=n * 1000) for n in (1, 2, 3)]
    spans += [llm(n)._replace(attributes=priced) for n in (1, 2)]
    pack = {"name": "p", "pipeline": [{"name": "ok", "scorer": "no_errors"}], "gate": gate}
    run = evaluate(write_pack(tmp_path, json.dumps(pack)), write_traces(tmp_path / "t.json", spans))
    assert run.gate.passed is passed
    assert (run.usage["cost_usd"], run.usage["p50_seconds"]) == (0.5, 2)


def test_an_item_that_always_fails_does_not_hide_in_the_overall_rate(suite):
    items = " ".join(["hopeless=f", *(f"fine{n}=p" for n in range(49))])
    options = "--repeats", 10, "--min-pass-rate", 0.8, "--min-item-pass-rate", "80%"
    run = suite.run(items, *options, expect=1)
    assert (run["items"], run["passed"], run["pass_rate"]) == (50, 490, 0.98)
    assert run["gate"]["reasons"] == ["1 item passed under 80% of the time: hopeless (0 of 10)."]
    assert run["ci95"][0] < 0.9  # as for 50 items; for 500 it would be 0.96


def test_repeats_give_pass_at_k_and_the_flaky_items(suite):
    run = suite.run("steady=p shaky=p/f/f/p lost=e", "--repeats", 4, "--export", "r.csv", expect=3)
    repeats = run["repeats"]
    assert repeats["flaky"] == [{"id": "shaky", "passed": 2, "of": 4}]
    assert repeats["pass_at_k"] == pytest.approx({"1": 0.75, "2": 11 / 12, "3": 1, "4": 1})
    assert repeats["pass_hat_k"] == pytest.approx({"1": 0.75, "2": 7 / 12, "3": 0.5, "4": 0.5})
    exported = [line.split(",") for line in (suite.folder / "r.csv").read_text().splitlines()]
    assert [row[4:6] for row in exported if row[0] == "shaky"] == [
        ["0", "passed"],
        ["1", "failed"],
        ["2", "failed"],
        ["3", "passed"],
    ]


def test_a_trace_cannot_be_repeated(tmp_path):
    with pytest.raises(SpanscoreError, match="happened once"):
        evaluate("agent-health", write_traces(tmp_path / "t.json", [agent()]), repeats=2)


def test_every_view_of_a_condition_holds_only_its_own_run(tmp_path, db):
    views = "traces", "latest_scores", "scored_traces", "scored_spans"
    gate = {"sql": [f"select count(*) = 1 from {view}" for view in views]}
    pack = {"name": "p", "pipeline": [{"name": "ok", "scorer": "no_errors"}], "gate": gate}
    for number in 1, 2:
        traces = write_traces(tmp_path / "t.json", [agent(number)])
        command("run", write_pack(tmp_path, json.dumps(pack)), traces, "--db", db)
