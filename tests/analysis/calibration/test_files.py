import json
from random import Random

import pytest
from sklearn import metrics

from spanscore.evals.datasets import write_table
from tests.analysis.labelled import write_labels
from tests.command import command
from tests.support import third_party


@pytest.fixture
def calibrate(tmp_path):
    """Each side is the labels of the items 0, 1, 2… by rater."""

    def calibrate(humans, judges, *options, expect=0):
        files = []
        for name, side in (("humans", humans), ("judges", judges)):
            by_item = {
                r: own if isinstance(own, dict) else dict(enumerate(own)) for r, own in side.items()
            }
            rows = [(item, r, label) for r, own in by_item.items() for item, label in own.items()]
            write_table(path := tmp_path / f"{name}.csv", ["item_id", "rater", "label"], rows)
            files += [f"--{name}", path]
        done = command("calibrate", *files, *options, "--json", expect=expect)
        return done.stderr if expect else done.json

    return calibrate


@pytest.mark.parametrize("name", ["wax", "mtbench", "cebab_stars"])
def test_the_published_results(calibrate, name):
    def read(path):
        return json.loads(third_party(f"alttest/{path}.json").read_text(encoding="utf-8"))

    study = read("expected")["datasets"][name]
    sides = (read(f"{name}/{side}_annotations") for side in ("human", "llm"))
    found = calibrate(*sides, "--epsilon", study["epsilon"])["judges"]
    assert len(found) == 6
    for judge, expected in study["llms"].items():
        for key in ("winning_rate", "advantage_probability"):
            assert found[judge][key] == pytest.approx(expected[key], abs=1e-6)
    advantages = [judge["advantage_probability"] for judge in found.values()]
    assert advantages == sorted(advantages, reverse=True)


def test_figures_are_means_over_the_people(calibrate):
    random = Random(0)
    a, b, judge = ([random.choice("xxyz") for _ in range(60)] for _ in range(3))
    found = calibrate({"a": a, "b": b[:40]}, {"j": judge})

    def mean(metric, **options):
        return (metric(a, judge, **options) + metric(b[:40], judge[:40], **options)) / 2

    own = found["judges"]["j"]
    assert own["accuracy"] == pytest.approx(mean(metrics.accuracy_score))
    assert own["cohen_kappa"] == pytest.approx(mean(metrics.cohen_kappa_score))
    assert own["f1"] == pytest.approx(mean(metrics.f1_score, average="macro"))
    pooled = metrics.confusion_matrix(a + b[:40], judge + judge[:40])
    assert own["confusion"] == {"labels": ["x", "y", "z"], "counts": pooled.tolist()}
    assert found["humans"]["cohen_kappa"] == pytest.approx(
        metrics.cohen_kappa_score(a[:40], b[:40])
    )


def test_a_majority_leaves_ties_out_and_says_so(calibrate):
    humans = {"a": "xxy", "b": "xyy", "c": "y"}
    found = calibrate(humans, {"j": "xxx"}, "--against", "majority")
    assert (found["judges"]["j"]["items"], found["judges"]["j"]["accuracy"]) == (2, 0.5)
    assert found["notes"] == ["Left out, as the vote is tied: 1 item."]


@pytest.mark.parametrize(
    ("theirs", "judges", "type_", "figure", "value"),
    [
        (["Yes", "no", "TRUE"], ["1", "0", "fail"], "pass_fail", "recall", 0.5),
        (["Good", "bad "], ["GOOD", "Bad"], "label", "accuracy", 1),
        (["1", "4", "5"], ["2", "4.0", "N/A"], "number", "mean_absolute_error", 0.5),
        (["0", "1"], ["0.25", "0.75"], "number", "mean_absolute_error", 0.25),
        (['["a","b"]', '["FALSE","b"]'], ["A", "b"], "labels", "jaccard", 0.75),
        (["a; b", "a", "b"], ["b;a", "a", "a;b"], "labels", "accuracy", 2 / 3),
        (["a" * 70, "b" * 70] * 2, ["a" * 70] * 4, "label", "accuracy", 0.5),
        (["ab" * 40], ["AB" * 20], "text", "text_similarity", 2 / 3),
    ],
)
def test_the_type_is_told_from_the_labels(calibrate, theirs, judges, type_, figure, value):
    found = calibrate({"a": theirs}, {"j": judges})
    assert (found["type"], found["judges"]["j"][figure]) == (type_, pytest.approx(value))
    assert found["judges"]["j"]["unusable"] == judges.count("N/A") == len(found["notes"])


@pytest.mark.parametrize(
    ("theirs", "judges", "type_", "accuracy", "note"),
    [
        (["1", "NA", "5", "n/a"], "1234", "number", 0.5, "missing: 2 labels, such as 'NA'"),
        (["1", "NaN", "0"], "111", "pass_fail", 0.5, "missing: 1 label"),
        (["yes", "no"], ["yes", "unsure"], "pass_fail", 0.5, "count as wrong: unsure"),
        (["yes", "no", "no", "yes."], ["yes"] * 4, "label", 0.25, "'yes.' is no pass or fail"),
    ],
)
def test_odd_labels_are_pointed_out(calibrate, theirs, judges, type_, accuracy, note):
    found = calibrate({"a": theirs}, {"j": judges})
    assert (found["type"], found["judges"]["j"]["accuracy"]) == (type_, accuracy)
    assert note in found["notes"][0]


def test_the_majority_of_numbers_is_their_median(calibrate):
    found = calibrate({"a": "442", "b": "453", "c": "15"}, {"j": "452"}, "--against", "majority")
    assert (found["judges"]["j"]["items"], found["judges"]["j"]["accuracy"]) == (2, 1)


def test_texts_are_compared_by_meaning_too(calibrate):
    options = ["--type", "text", "--embedding-model", "mock"]
    found = calibrate({"a": ["late parcel"]}, {"j": ["parcel late"], "k": ["late fee"]}, *options)
    assert [one["semantic_similarity"] for one in found["judges"].values()] == pytest.approx(
        [1, 0.5]
    )


GOOD = ["fail"] * 10 + ["pass"] * 190


@pytest.mark.parametrize(
    ("humans", "judge", "word", "reason"),
    [
        ([GOOD] * 3, GOOD, "yes", "can stand in for the people"),
        ([GOOD] * 3, ["pass"] * 200, "doubtful", "far less than they do"),
        ([GOOD] * 3, ["fail"] * 200, "no", "cannot stand in"),
        ([GOOD] * 3, GOOD[5:35], "unknown", "Label more than these 30 items"),
        ([GOOD] * 3, GOOD[:29], "unknown", "the most that any has is 29"),
        ([GOOD], GOOD, "unknown", "at least 2 annotators, and has 1"),
        ([GOOD[10:]] * 3, GOOD[10:], "unknown", "only ever gave one answer"),
    ],
)
def test_the_verdict_in_plain_words(calibrate, humans, judge, word, reason):
    found = calibrate(dict(zip("abc", humans, strict=False)), {"j": judge})["judges"]["j"]
    assert found["stands_in"] == word
    assert reason in found["reason"]


def test_files_that_cannot_be_compared_name_the_cause(calibrate):
    assert "no item in common" in calibrate({"a": {"01": "x"}}, {"j": {"1": "x"}}, expect=2)
    problem = calibrate({"a": ["1", "2", "four"]}, {"j": "123"}, expect=2)
    assert "humans.csv:4: the task takes a number, not 'four'" in problem
    assert "not '2,5'" in calibrate({"a": ["2,5", "3,5", "1"]}, {"j": "123"}, expect=2)


def test_a_file_for_each_rater_with_a_column_for_each_task(tmp_path):
    header, files = "original_id,tone,stars", []
    for side, name, stars in (("humans", "a", 1), ("humans", "b", 2), ("judges", "j", 3)):
        files += [
            f"--{side}",
            write_labels(tmp_path / f"{name}.csv", [("x", "warm", stars)], header),
        ]
    assert "--task: stars" in command("calibrate", *files).stdout
    found = command("calibrate", *files, "--task", "Stars", "--json").json
    assert found["humans"]["raters"] == {"a": 1, "b": 1}
    assert found["judges"]["j"]["mean_absolute_error"] == 1.5
