"""A judge that passes 90% of 1,000 rows, of which 80% truly pass."""

import json
from dataclasses import replace

import pytest

from spanscore import Item
from spanscore.analysis.reports.run.totals import stages
from spanscore.analysis.stored_run import find_run
from spanscore.errors import refuse
from spanscore.evals.labels.correction import of_run
from spanscore.evals.labels.records import Choice, Subject, label_row, tasks_of
from spanscore.evals.packs import parse_pack
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.store.api import Changes
from tests.support import ROOT

ROWS = [Item(id=str(n), input=f"Question {n}", output=f"grade {n % 10}") for n in range(1000)]
LENIENT, EXACT = "[1-9]", "[2-9]"


def run(store, pattern=LENIENT, items=ROWS, minimum=None):
    stage = {"name": "polite", "scorer": "regex", "config": {"pattern": pattern}}
    gate = {"stages": {"polite": {"min_corrected_pass_rate": minimum}}}
    pack = parse_pack(json.dumps({"name": "p", "pipeline": [stage], "gate": gate}), None)
    with Runner(Job(), pack, store, on_problem=refuse, objects=items) as runner:
        return runner.run()


def label(store, run_id, numbers, choice=None, *, rater="a", source="human", least=2):
    [task] = tasks_of(store, run_id)
    query = "SELECT item_id, subject FROM items WHERE run_id = $run"
    subjects = dict(map(dict.values, store.query(query, {"run": run_id}).to_pylist()))
    given = {"rater": rater, "source": source, "choice": choice or Choice("random", "q", run_id)}
    rows = [
        label_row(Subject(subjects[str(n)], str(n)), task, task.read(n % 10 >= least), **given)
        for n in numbers
    ]
    store.save(Changes(labels=rows))


def test_a_report_gives_the_true_rate_once_there_are_labels(store):
    first = run(store)
    assert first.corrected == {}
    label(store, first.run_id, range(100))
    said = list(stages(find_run(store, first.run_id).summary))[-1].text
    docs = (ROOT / "docs/corrected-rates.md").read_text()
    assert "the judge passes 90.0%; by 100 human labels the true rate is 80.0% (" in said
    assert said.partition(" About")[0] in docs, said
    assert "would halve" in said


def test_a_report_says_when_labels_do_not_cover_its_run(store):
    label(store, (first := run(store, items=ROWS[:40])).run_id, range(20))
    other = run(store, items=ROWS[10:50])
    assert find_run(store, first.run_id).summary["warnings"] == []
    [warning] = find_run(store, other.run_id).summary["warnings"]
    assert warning.startswith("There are labels for polite, but they do not correct")


def test_labels_outlive_the_judge_and_the_order_of_the_rows(store):
    label(store, (first := run(store)).run_id, range(100))
    renumbered = [replace(item, id=str(n)) for n, item in enumerate(reversed(ROWS))]
    old, new = (
        of_run(store, first.run_id)["polite"],
        run(store, EXACT, renumbered).corrected["polite"],
    )
    assert (new["judge_rate"], new["rate"]) == pytest.approx((0.8, 0.8))
    assert old["ci95"][0] < new["ci95"][0]


@pytest.mark.parametrize(
    ("chosen_by", "source"), [("picked", "human"), ("uncertain", "human"), ("random", "feedback")]
)
def test_labels_that_are_no_fair_sample_never_enter_it(store, chosen_by, source):
    run_id = run(store).run_id
    label(store, run_id, range(100))
    fair = of_run(store, run_id)
    label(store, run_id, range(1, 1000, 10), Choice(chosen_by, "x", run_id), source=source)
    assert of_run(store, run_id) == fair


def test_a_models_labels_count_only_where_there_are_no_others(store):
    run_id = run(store).run_id
    label(store, run_id, range(500), rater="m", source="model", least=5)
    assert of_run(store, run_id)["polite"]["labelled_by"] == "model-made"
    label(store, run_id, range(100))
    found = of_run(store, run_id)["polite"]
    assert (found["labels"], found["rate"]) == (100, pytest.approx(0.8))


@pytest.mark.parametrize("imported", [False, True])
def test_a_sample_of_other_answers_or_of_a_part_corrects_nothing(store, imported):
    run_id = run(store).run_id
    label(store, run_id, range(100), Choice("random", "q", None if imported else run_id))
    assert run(store).corrected["polite"]["labels"] == 100
    mended = [replace(item, output="grade 5") if "1" in item.output else item for item in ROWS]
    assert run(store, items=mended).corrected == {}


def test_strata_are_weighted_by_their_size(store):
    run_id = run(store).run_id
    rare = [n for n in range(250) if n % 10 < 2]
    common = [n for n in range(63) if n % 10 >= 2]
    label(store, run_id, rare, Choice("stratified", "q", run_id, None, "rare", 200))
    label(store, run_id, common, Choice("stratified", "q", run_id, None, "common", 800))
    assert of_run(store, run_id)["polite"]["rate"] == pytest.approx(0.8)


def test_raters_decide_by_majority_and_by_their_last_word(store):
    run_id = run(store).run_id

    def rate(rater, least):
        label(store, run_id, range(100), rater=rater, least=least)
        return round(of_run(store, run_id)["polite"]["rate"], 6)

    assert [rate("a", 2), rate("b", 4), rate("c", 4), rate("c", 2)] == [0.8, 0.7, 0.6, 0.8]


def test_the_gate_goes_by_the_whole_interval(store):
    unlabelled = run(store, minimum=0.5)
    assert unlabelled.gate.passed is None
    label(store, unlabelled.run_id, range(100))
    assert [run(store, minimum=m).gate.passed for m in (0.7, 0.8, 0.89)] == [True, None, False]
