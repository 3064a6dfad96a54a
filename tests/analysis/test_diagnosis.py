"""Causes of failures, and what sets failing items apart."""

from contextlib import closing
from itertools import product

import numpy as np
import pytest

from spanscore import evaluate
from spanscore.analysis.diagnosis import diagnose_runs, diagnosis_report
from spanscore.analysis.diagnosis.association import Sample
from spanscore.analysis.reports.page import as_html
from spanscore.stats.significance import holm
from spanscore.store.local import LocalStore
from tests.agents import agent, tool, trace_id, write_pack, write_traces
from tests.analysis.stored import item, row, save_run
from tests.command import command


@pytest.fixture
def store():
    with closing(LocalStore(None)) as in_memory:
        yield in_memory


def causes(store, *rows):
    save_run(store, "a", [item(n, one) for n, one in enumerate(rows)])
    return [(one.cause, one.items) for one in diagnose_runs(store, ["a"]).causes]


def contrasts(store, *runs):
    return [one[:3] for one in diagnose_runs(store, runs).contrasts.found]


def test_particulars_are_taken_out_where_they_differ_and_kinds_stay_apart(store):
    reasons = [
        "'get_order' failed: order A-1042 wasn't found after 1.5 s (and 2 other steps)",
        "'get_order' failed: order 7c9e6679-7425-40de wasn't found after 1,200.25 s",
        "'get_order' failed: order 9 wasn't found after 3 s",
        "'get_user' failed: order 9 wasn't found after 3 s",
        "HTTP 429 from https://shop.test/a?x=1 for ann@shop.test",
        "HTTP 429 from https://shop.test/b for bo@shop.test",
        "HTTP 500 from https://shop.test/b for bo@shop.test",
        "Used 512 tokens, over 100: expected 'Paris', got \"it's Rome\".",
        "Used 9,000 tokens, over 100: expected 'Oslo', got 'Bern'.",
    ]
    assert causes(
        store, *(row(False, reason=one) for one in reasons), row("error", None, "Boom")
    ) == [
        ("'get_order' failed: order … wasn't found after … s", 3),
        ("HTTP 429 from … for …", 2),
        ("Used … tokens, over 100: expected …, got ….", 2),
        ("'get_user' failed: order 9 wasn't found after 3 s", 1),
        ("Boom", 1),
        ("HTTP 500 from https://shop.test/b for bo@shop.test", 1),
    ]


def test_a_judges_reasons_go_by_criterion_label_or_likeness(store):
    judged = {"model": "m"}
    card = {**judged, "scores": {"tone": 0.1, "facts": 0.5}, "weights": {"tone": 1, "facts": 3}}
    said = [
        "The answer invents a delivery date that the tools never returned.",
        "It invented a delivery date; no tool returned one.",
        "A delivery date is stated which was never returned by a tool.",
        "The tone is rude and dismissive towards the customer.",
        "Dismissive, rude tone.",
    ]
    assert causes(
        store,
        *(row(False, reason=one, label="fail", details=judged) for one in said),
        row(False, stage="rubric", details=card),
        *(row(False, stage="kind", label=one, details=judged) for one in ("evasive", "wrong")),
    ) == [
        (said[0], 3),
        (said[3], 2),
        ("Judged 'evasive'.", 1),
        ("Judged 'wrong'.", 1),
        ("Most was lost on 'facts'.", 1),
    ]


def test_reasons_with_nothing_in_common_are_all_counted(store):
    words = ("".join(letter * 2 for letter in pair) for pair in product("abcdefghij", repeat=2))
    found = causes(store, *(row(False, reason=word) for word in words))
    assert found[-1] == ("Other reasons, unlike those above.", 60)
    assert sum(items for _, items in found) == 100


def test_a_name_for_every_item_does_not_make_a_cause_for_every_item(store):
    names = (f"'{a}_{b}' is unknown." for a, b in product("abcdefghij", repeat=2))
    found = causes(store, *(row(False, reason=name) for name in names))
    assert (len(found), found[-1][1]) == (51, 50)


def test_tools_and_versions_set_failing_traces_apart_with_links_to_the_span(tmp_path, db):
    spans = []
    for number in range(1, 61):
        broken = number % 4 == 0
        version = "2.0" if broken or number % 10 == 1 else "1.0"
        resource = f'{{"service.name":"shop","service.version":"{version}"}}'
        failure = {"status": "ERROR", "status_message": f"no order {number}"} if broken else {}
        spans += [agent(number, resource=resource), tool(number, "lookup", **failure)]
        spans += [] if broken else [tool(number, "confirm", number=4)]
        spans += [tool(number, "weather", number=5)] if number % 3 else []
    pack = write_pack(tmp_path, "{name: p, pipeline: [{name: works, scorer: no_errors}]}")
    evaluate(pack, write_traces(tmp_path / "traces.jsonl", spans), db=db)

    found = command("diagnose", "latest", "--db", db, "--json").json
    [cause] = found["causes"]
    assert (cause["cause"], cause["items"]) == ("'lookup' failed: no order …", 15)
    example = cause["examples"][0]
    assert (example["trace_id"], example["span_id"]) == (trace_id(4), f"{3:016x}")
    apart = {(one["kind"], one["value"]): one for one in found["contrasts"]}
    assert apart.keys() == {("tool_error", "lookup"), ("no_tool", "confirm"), ("version", "2.0")}
    version = apart["version", "2.0"]
    assert (version["with"]["failed"], version["with"]["items"]) == (15, 21)
    assert version["without"] == {"failed": 0, "items": 39, "rate": 0}
    assert "did not call confirm" in command("diagnose", "latest", "--db", db).stdout


def test_metadata_counts_where_it_has_few_values(store):
    items = [
        item(n, row(n % 3 > 0), topic=["refund", "other", "other"][n % 3], even=n % 2, tags=[n % 3])
        for n in range(60)
    ]
    items += [item(f"x{n}", row(n >= 10), customer=max(n, 9)) for n in range(60)]
    save_run(store, "a", items)
    assert contrasts(store, "a") == [("metadata", "topic", "refund")]


def test_repeats_runs_and_turns_do_not_make_two_items_into_evidence(store):
    def shop(n, **more):
        return {"topic": "rare" if n < 2 else "usual", **more}

    for run_id in "ab":
        tries = [item(n, row(n >= 2), **shop(n, repeat=r)) for n in range(6) for r in range(20)]
        save_run(store, run_id, tries)
    turns = [
        item(f"{n}-{t}", row(n >= 2), **shop(n, session=str(n)))
        for n in range(6)
        for t in range(20)
    ]
    save_run(store, "c", turns)
    assert contrasts(store, "a", "b") == contrasts(store, "c") == []


def test_the_same_items_in_two_variants_are_paired(store):
    for size, fails in (("small", 22), ("large", 10)):
        save_run(store, size, [item(n, row(n >= fails)) for n in range(99)], variant={"size": size})
    assert contrasts(store, "small", "large") == [("variant", "size", "small")]


@pytest.mark.parametrize(("items", "repeats", "skew"), [(60, 1, 1), (30, 8, 1), (30, 8, 0.2)])
def test_noise_is_reported_in_at_most_one_diagnosis_of_twenty(items, repeats, skew):
    chance = np.random.default_rng(items + repeats)
    clusters = np.repeat(np.arange(items), repeats)

    def by_item(a, b):
        return chance.random(len(clusters)) < chance.beta(a, b, items)[clusters]

    def reports_noise():
        sample = Sample(clusters, by_item(0.3, 0.3 * skew))
        features = [by_item(*shape) for shape in [(0.01, 0.02), (1, 3)] * 4]
        return min(holm([p for has in features for p in sample.p_values(has)])) < 0.05

    assert sum(reports_noise() for _ in range(200)) <= 10


def test_runs_with_nothing_to_tell_and_hostile_text_make_a_report(store):
    hostile = "<script>alert(1)</script> {value}"
    save_run(store, "empty", [])
    save_run(store, "good", [item(1, row(True))])
    save_run(
        store, "bad", [item(n, row(n > 9, reason=hostile), k=hostile * (n <= 9)) for n in range(30)]
    )
    pages = [
        as_html(diagnosis_report(diagnose_runs(store, [id_]))) for id_ in ("empty", "good", "bad")
    ]
    assert ["Nothing failed" in page for page in pages] == [True, True, False]
    assert "&lt;script&gt;alert" in pages[2]
    assert "<script>alert" not in pages[2]
