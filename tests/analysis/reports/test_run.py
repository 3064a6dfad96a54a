import json

import pytest

from spanscore.analysis.reports.blocks import Chart, Conclusion, Details, Findings, Link, Passage
from spanscore.analysis.reports.files import as_json
from spanscore.analysis.reports.markdown import as_markdown
from spanscore.analysis.reports.page import as_html
from spanscore.analysis.reports.run import items as reading
from spanscore.analysis.reports.run import run_report
from spanscore.cli.summary import print_run
from spanscore.evals import rows
from spanscore.evals.item import Item
from spanscore.evals.packs import load_pack
from spanscore.evals.result import scored
from spanscore.store.api import Changes
from spanscore.store.rows import RunRow
from tests.agents import trace_id, write_pack
from tests.analysis.reports.runs import run, run_as_told


def of_kind(blocks, kind):
    return [block for block in blocks if isinstance(block, kind)]


def test_it_opens_with_the_conclusion_and_names_where_an_item_broke(shop):
    report = run_report(*shop)
    assert report.blocks[0] == Conclusion("FAILED", "failed", report.data["gate"]["reasons"])
    [broke] = [f for b in of_kind(report.blocks, Findings) for f in b.findings if f.word == "broke"]
    assert broke.subject == f"{trace_id(2)} (“Question 2?”)"
    assert (
        broke.reason == f"In tools-work, at the span span 3 ({3:016x}): 'lookup' failed: timed out"
    )
    assert broke.link == Link("trace", trace_id(2), f"{3:016x}")
    text = as_markdown(report)
    for word, number in (("Fixed", 3), ("Removed", 15), ("Added", 6)):
        assert f"{word}: {trace_id(number)}." in text
    assert "What differs from the baseline: data" in text
    assert report.data["manifest"]["fingerprints"]["scoring"] in text


def test_the_json_file_is_the_summary_with_the_items_failures_first(shop, capsys):
    print_run(*shop, as_json=True)
    file = json.loads(as_json(run_report(*shop)))
    results = file.pop("results")
    assert file == json.loads(capsys.readouterr().out) | {"results_left_out": 0}
    assert [(int(one["id"], 16), one["outcome"]) for one in results] == [
        (2, "failed"),
        (6, "failed"),
        (4, "error"),
        (1, "passed"),
        (3, "passed"),
    ]
    first = results[0]
    assert (first["input"], first["input_tokens"], first["output_tokens"]) == ("Question 2?", 10, 5)
    assert [(c["name"], c["arguments"], c["error"]) for c in first["tool_calls"]] == [
        ("lookup", {"id": 1}, True)
    ]
    assert [score["stage"] for score in first["scores"]] == ["tools-work", "answers", "kind"]


def test_an_item_has_the_judges_exact_prompt_and_reply(shop):
    store, run_id = shop
    [stored] = store.query(
        "SELECT messages::TEXT AS messages, reply FROM eval_calls"
        " WHERE run_id = $run AND item_id = $item",
        {"run": run_id, "item": trace_id(2)},
    ).to_pylist()
    item = of_kind(run_report(*shop).blocks, Details)[-5]
    [call] = of_kind(item.blocks, Details)
    sent = [message["content"] for message in json.loads(stored["messages"])]
    assert [passage.text for passage in call.blocks] == [*sent, stored["reply"]]


def test_the_terminal_ends_with_the_conclusion_and_tells_a_break_once(shop, capsys, monkeypatch):
    store, run_id = shop
    asked, query = [], store.query
    monkeypatch.setattr(store, "query", lambda *a, **k: asked.append(a[0]) or query(*a, **k))
    print_run(store, run_id, as_json=False)
    out = capsys.readouterr().out
    assert out.startswith(f"shop 1.0: 5 items, run {run_id}\n\nstage ")
    assert out.splitlines()[-1] == f"FAILED  1 item newly broke: {trace_id(2)}."
    assert out.count("timed out") == 1
    assert not any("eval_calls" in text or "tool_calls" in text for text in asked)


def test_items_that_fail_alike_are_told_together(store, tmp_path, capsys):
    items = [Item(id=id_, input=why, output="fail") for id_, why in ("ax", "by", "cx")]
    print_run(store, run_as_told(store, tmp_path, items), as_json=False)
    assert "failed  s: a, c\n        x\nfailed  s: b\n        y\n" in capsys.readouterr().out


def test_repeats_give_both_chances_and_the_flaky_items(store, tmp_path, capsys):
    items = [Item(id="steady", output="pass"), Item(id="shaky", output="pass,fail")]
    run_id = run_as_told(store, tmp_path, items, repeats=2)
    print_run(store, run_id, as_json=False)
    out = capsys.readouterr().out
    assert "2 items × 2 tries" in out
    assert "pass@2 is 100.0% and pass^2 is 50.0%. Flaky: shaky (1 of 2)." in out
    report = run_report(store, run_id)
    assert "| shaky | 1 of 2 |" in as_markdown(report)
    assert of_kind(report.blocks, Details)[-4].title == "shaky, try 2"


@pytest.mark.parametrize(
    ("scores", "bars"),
    [
        ([0, 0.3, 0.39, 0.7, 1], {"0–0.1": 1, "0.3–0.4": 2, "0.7–0.8": 1, "0.9–1": 1}),
        ([-10, 0, 10], {"-10 to -8": 1, "0 to 2": 1, "8 to 10": 1}),
        ([7, 7], {"7": 2}),
        ([0, 1], None),
    ],
)
def test_scores_are_binned(store, tmp_path, scores, bars):
    checks = "from spanscore import Score\nf = lambda item: Score(True, score=float(item.output))"
    pack = write_pack(tmp_path, "{name: p, pipeline: [{name: s, scorer: 'checks.py:f'}]}", checks)
    report = run_report(store, run(store, pack, items=[Item(output=str(n)) for n in scores]))
    charts = [chart for chart in of_kind(report.blocks, Chart) if chart.kind == "bars"]
    found = [{m.label: m.value for m in chart.series["scores"] if m.value} for chart in charts]
    assert found == ([bars] if bars else [])


def test_a_large_run_keeps_its_failures_and_says_what_is_left_out(store, tmp_path):
    items = [Item(id=f"i{n}", output="pass" if n < 600 else "fail") for n in range(610)]
    report = run_report(store, run_as_told(store, tmp_path, items))
    results = report.appendix["results"]
    assert [one["outcome"] for one in results] == ["failed"] * 10 + ["passed"] * 490
    assert "These are 500 of 610, failures first" in as_markdown(report)


def test_long_texts_are_cut_with_a_note_and_end_the_list_sooner(store, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_CHARACTERS", 100_000)
    items = [Item(output="pass", expected_output="x" * 60_000) for _ in range(5)]
    report = run_report(store, run_as_told(store, tmp_path, items))
    assert report.appendix["results_left_out"] == 3
    assert report.appendix["results"][0]["expected_output"] == "x" * 60_000
    cut = Passage("Expected output (without its last 10,000 characters)", "x" * 50_000)
    assert cut in report.blocks[-1].blocks


@pytest.mark.parametrize(("live", "told"), [(True, "is live"), (False, "has not finished")])
def test_a_run_that_is_under_way_has_a_report(store, live, told):
    pack = load_pack("agent-health")
    store.save(Changes(runs=[RunRow("r", "p", "1", live, "", "name: p", "traffic", 1)]))
    assert f"The run {told}. These are its totals so far." in as_html(run_report(store, "r"))
    results = [scored("s", None, False)]
    store.save(Changes(scores=rows.score_rows("r", pack, Item(id="a"), results)))
    report = run_report(store, "r")
    assert not of_kind(report.blocks, Conclusion)
    assert "The check failed." in as_html(report)
    assert [(one["id"], one["outcome"]) for one in report.appendix["results"]] == [("a", "failed")]


def test_aggregates_keep_the_names_of_their_groups(store, tmp_path, capsys):
    checks = "f = lambda scored: {'n': 2, 'by': {'age': {'bias': {'old': 0.25}, 'size': 9}}}"
    text = (
        "{name: p, pipeline: [{name: s, scorer: exact_match}], aggregators: [{name: checks.py:f}]}"
    )
    pack = write_pack(tmp_path, text, checks)
    print_run(store, run(store, pack, items=[Item(output="a", expected_output="a")]), as_json=False)
    assert "by age bias ────── ──── old 0.25" in " ".join(capsys.readouterr().out.split())
