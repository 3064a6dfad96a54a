import json

import pytest

from spanscore.errors import DataError
from spanscore.evals.datasets import write_table
from spanscore.evals.labels.files import read_labels, spelling

ROWS = [("007", "first", "good"), ("7", "first", "bad"), ("007", "second", "good")]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, name="l.csv", **options):
        (tmp_path / name).write_text(text)
        return read_labels((tmp_path / name).relative_to(tmp_path), **options)

    return read


def triples(file):
    return [(one.item_id, one.rater, one.label) for one in file.labels]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "jsonl", "parquet"])
def test_every_format_gives_the_same_labels_and_ids_stay_text(tmp_path, suffix):
    write_table(path := tmp_path / f"labels.{suffix}", ["item_id", "rater", "label"], ROWS)
    assert triples(read_labels(path)) == ROWS


def test_a_file_as_it_is_typed(read):
    file = read(
        "Labels, round 2\n\nLabel; Item ID; Annotator; Task; Why\n good ; 007; a; tone; x\n"
    )
    assert file.labels == [("007", "a", "tone", "good", "l.csv:4", {"Why": "x"})]


def test_json_values_become_text(read):
    rows = [{"item_id": n, "rater": 1, "label": v} for n, v in enumerate([0, False, ["a", "b"]])]
    file = read(json.dumps({"labels": rows}), "l.json")
    assert triples(file) == [("0", "1", "0"), ("1", "1", "false"), ("2", "1", '["a","b"]')]


def test_a_wide_file_has_a_column_for_each_task_and_is_named_for_its_rater(read):
    file = read("original_id,label,tone,status\n1,yes,,success\n", "first.csv")
    assert file.labels == [("1", "first", "label", "yes", "first.csv:2", {"status": "success"})]
    assert [one.task for one in file.blanks] == ["tone"]
    assert triples(read("original_id,judge_id,tone\n1,small,warm\n")) == [("1", "small", "warm")]


def test_blanks_and_repeats_that_agree_are_told(read):
    file = read("item_id,rater,label\n1,a,4\n1,a,4.0\n2,a, \n")
    assert triples(file) == [("1", "a", "4")]
    assert file.notes == [
        "Left out as blank: 1 label, at l.csv:4.",
        "Counted only once: 1 repeated label, at l.csv:3.",
    ]


def test_the_rest_is_read_past_a_problem_if_the_caller_wants(read):
    text, problems = "item_id,rater,label,queue\n1,a,x,q\n1,a,y,r\n,a,x,q\n2,a,x,q\n", []
    assert len(read(text, on_problem=problems.append).labels) == 2
    assert [problem[:7] for problem in problems] == ["l.csv:3", "l.csv:4"]
    assert len(read(text, on_problem=problems.append, apart_by=["queue"]).labels) == 3


def test_a_rater_can_be_given_for_a_file_that_names_none(read):
    assert triples(read("item_id,label\n1,x\n", rater="first")) == [("1", "first", "x")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "l.csv: has no rows"),
        ("item_id,rater,label\n", "has no rows under its header"),
        ("item_id,who,label\n1,a,x\n", "has no column 'rater'. Its columns are item_id, who"),
        ("original_id\n1\n", "has no column 'label'"),
        ("item_id,rater,label,Label\n1,a,x,y\n", "2 columns are named 'label'"),
        ("item_id,rater,label\n1,,x\n", "l.csv:2: rater is empty"),
        ("item_id,rater,label\n1,a,x\n1,a,y\n", "l.csv:3: .* 'y', and at l.csv:2 as 'x'; keep one"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_spelling_keeps_signs_apart():
    assert len({spelling(label) for label in ("A", "A-", "1", "-1", "1_0", "10")}) == 6
